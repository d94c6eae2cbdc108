"""Tell from `gh`'s words why it failed. Its exit code is 1 for nearly every cause."""

import re

from routines_runner.errors import RoutinesError, UnreachableError


class RateLimitError(RoutinesError):
    pass


class OutageError(RoutinesError):
    """GitHub has a fault of its own, or the connection broke."""


class AccessError(RoutinesError):
    """GitHub turns the login away, and will until a person does something."""


class LoginError(AccessError):
    """There is no login, or it has expired."""


class NotFoundError(AccessError):
    """GitHub says this also of what the login may not see."""


# The first that matches counts, since a rate limit is a 403 too.
_KINDS: dict[str, type[RoutinesError]] = {
    r"(?i:rate limit)|HTTP 429": RateLimitError,
    r"error connecting to|dial tcp|no such host|no route to host": UnreachableError,
    r"TLS handshake timeout|x509:": UnreachableError,
    r'HTTP 5\d\d|\b(Get|Post|Patch) "https?://': OutageError,
    r"HTTP 401|To get started with GitHub CLI|set the GH_TOKEN environment": LoginError,
    r"HTTP 403|SAML enforcement|Resource not accessible by": AccessError,
    r"Could not resolve to a Repository": AccessError,
    r"HTTP 404": NotFoundError,
}
PASSING = (RateLimitError, UnreachableError, OutageError)
_ERROR_BODY = re.compile(
    r'\s*\{\s*"message":\s*"(.*?)",\s*"documentation_url":\s*"[^"]*",\s*"status":\s*"(\d{3})"'
)


def kind_of(complaint: str) -> type[RoutinesError]:
    kinds = (kind for words, kind in _KINDS.items() if re.search(words, complaint))
    return next(kinds, RoutinesError)


def complaint_in(output: str) -> str | None:
    """Return the error that the output starts with. `gh api` prints one as it would an answer."""
    body = _ERROR_BODY.match(output)
    return f"gh: {body[1]} (HTTP {body[2]})" if body else None


def fix_for(kind: type[RoutinesError]) -> str:
    if issubclass(kind, LoginError):
        return "run `gh auth login`"
    return "check that it is switched on there, and that the login in `gh auth status` may read it"
