"""Read GitHub's REST API. What has not changed since the last time costs none of the rate limit."""

import itertools
import re
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from routines_runner.errors import RoutinesError
from routines_runner.repo.forge import Forge

Answer = TypeVar("Answer")

_PAGE = 100  # the most that GitHub gives
_ETAG = re.compile(r"^etag: (.+)$", re.IGNORECASE | re.MULTILINE)


class Tagged(Struct, frozen=True):
    etag: str
    body: str


Cache = dict[str, Tagged]  # by path


class Rest:
    def __init__(self, forge: Forge, host: str, cache: Cache) -> None:
        self._forge = forge
        self._host = host
        self._cache = cache

    def get(self, kind: type[Answer], path: str) -> Answer:
        return decoded(kind, self._body(path))

    def every(self, kind: type[Answer], path: str, field: str | None = None) -> list[Answer]:
        """Return all pages of a list. Some come in a `field` of an object.

        A full page's tag stays the same when a next page appears, so its links are of no use.
        """
        found: list[Answer] = []
        joint = "&" if "?" in path else "?"
        for number in itertools.count(1):
            body: str | Raw = self._body(f"{path}{joint}per_page={_PAGE}&page={number}")
            if field:
                body = decoded(dict[str, Raw], body).get(field, "")
            page = decoded(list[Raw], body)
            found += [decoded(kind, each) for each in page]
            if len(page) < _PAGE:
                break
        return found

    def text(self, path: str) -> str:
        """Return a log. A new `gh` prints its colours only with a flag that old ones lack."""
        flag = "--allow-escape-sequences"
        try:
            return self._forge.api(self._host, path)
        except RoutinesError as error:
            if flag not in str(error):
                raise
            return self._forge.api(self._host, path, flag)

    def _body(self, path: str) -> str:
        known = self._cache.get(path)
        condition = [f"--header=If-None-Match: {known.etag}"] if known else []
        try:
            answer = self._forge.api(self._host, path, "--include", *condition)
        except RoutinesError as error:
            if known and "HTTP 304" in str(error):  # which `gh` takes for a failure
                return known.body
            raise
        headers, _, body = answer.partition("\n\n")
        if etag := _ETAG.search(headers):
            self._cache[path] = Tagged(etag[1], body)
        return body


def decoded(kind: type[Answer], text: str | Raw) -> Answer:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise RoutinesError(f"gh api gave an unexpected reply: {error}") from None
