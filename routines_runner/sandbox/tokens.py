"""Find the tokens in an agent CLI's login file. Each CLI has its own names for the same things."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from routines_runner.errors import JSON_ERRORS
from routines_runner.system import clock

Json = dict[str, Any]
Place = tuple[str, ...]  # the keys that lead to an entry

_REFRESH = ("refreshToken", "refresh_token", "refresh")
_ACCESS = ("accessToken", "access_token", "access")
_EXPIRY = ("expiresAt", "expiry_date", "expires")  # in milliseconds
_RENEWABLE = re.compile(r"(access|refresh|id_token|expir).*", re.IGNORECASE)
_DEEPEST = 2  # Claude Code keeps its MCP servers' tokens there
_DUE_SECONDS = 360  # the CLIs renew a token in its last five minutes, and take a while to start


class Tokens:
    """An entry with an access token, and the refresh token that buys the next pair only once."""

    def __init__(self, entry: Json) -> None:
        self.entry = entry

    @property
    def pair(self) -> tuple[str, str]:
        return self._text(_ACCESS), self._text(_REFRESH)

    @property
    def is_emptied(self) -> bool:
        """Whether a token is blank, as Claude Code leaves both when a renewal is refused."""
        return not all(self.pair)

    @property
    def expiry(self) -> float | None:
        """When the access token runs out, in seconds since the epoch."""
        with suppress(LookupError, TypeError, OverflowError, *JSON_ERRORS):
            for name in _EXPIRY:
                if name in self.entry:
                    return float(self.entry[name] / 1000)
            claims = self._text(_ACCESS).split(".")[1]  # Codex has it only in the token
            return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
        return None

    @property
    def is_due(self) -> bool:
        """Whether an engine would renew them before it used them."""
        return bool(self.expiry and self.expiry < clock.now().timestamp() + _DUE_SECONDS)

    def is_renewal_of(self, earlier: "Tokens") -> bool:
        if self.is_emptied or self.pair == earlier.pair:
            return False
        return (self.expiry or 0) >= (earlier.expiry or 0)

    def take_renewal(self, renewed: "Tokens") -> None:
        """Take the other's tokens and their times, but nothing that could say where they go."""
        for name, value in renewed.entry.items():
            if _RENEWABLE.fullmatch(name) and isinstance(value, str | int | float):
                self.entry[name] = value

    def become(self, other: "Tokens") -> None:
        self.entry.clear()
        self.entry.update(other.entry)

    def _text(self, names: tuple[str, ...]) -> str:
        values = (self.entry.get(name) for name in names)
        return next((value for value in values if isinstance(value, str)), "")


class LoginFile:
    """The content of a login file. One that is not a JSON object has no tokens."""

    def __init__(self, content: bytes) -> None:
        self.document: Json = {}
        with suppress(TypeError, *JSON_ERRORS):
            self.document = {**json.loads(content)}
        self.tokens = dict(_entries(self.document, ()))

    @property
    def pairs(self) -> dict[Place, tuple[str, str]]:
        return {place: tokens.pair for place, tokens in self.tokens.items()}

    def encoded(self) -> bytes:
        return json.dumps(self.document).encode()


def is_a_servers(place: Place) -> bool:
    """Return whether the tokens there are an MCP server's, and not for the model's service."""
    return len(place) == _DEEPEST


def _entries(node: Json, place: Place) -> Iterator[tuple[Place, Tokens]]:
    if any(name in node for name in _REFRESH):
        yield place, Tokens(node)
    elif len(place) < _DEEPEST:
        for key, child in node.items():
            if isinstance(child, dict):
                yield from _entries(child, (*place, key))
