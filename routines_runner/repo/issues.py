"""Write to the issues of the repository that `gh` takes for the project's."""

from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import urlsplit

from msgspec import Struct

from routines_runner.repo.forge import Forge
from routines_runner.repo.rest import Rest, decoded


class _Repository(Struct):
    url: str


class _Posted(Struct):
    """An issue or a comment."""

    html_url: str = ""
    body: str | None = None


class Issues:
    """Each `path` is below the repository's `issues`, such as `/12/comments`."""

    def __init__(self, forge: Forge) -> None:
        address = urlsplit(decoded(_Repository, forge.gh("repo", "view", "--json=url")).url)
        self._forge = forge
        self._host = address.hostname or ""
        self._issues = f"repos{address.path}/issues"

    def post(self, path: str, fields: Mapping[str, object]) -> str:
        """Return the address of what was made, if it has one."""
        reply = self._forge.api(self._host, self._issues + path, send=fields)
        return decoded(_Posted, reply).html_url if reply.startswith("{") else ""

    def find(self, path: str, marker: str, since: datetime) -> str | None:
        """Return the address of the one that holds the marker. A search would lag behind."""
        query = f"state=all&since={since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        listed = Rest(self._forge, self._host, {}).every(_Posted, f"{self._issues}{path}?{query}")
        return next((each.html_url for each in listed if marker in (each.body or "")), None)
