"""Making other people's text safe to show."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from routines_runner.errors import JSON_ERRORS

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-~]"
# All controls but tab and newline, and the marks that reorder a line or cannot be encoded.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UNPRINTABLE = re.compile(f"{_ESCAPE_SEQUENCE}|{CONTROL}")
SHORTEST_SECRET = 4
_SHORTEST_JSON_VALUE = 16  # shorter ones, such as "service_account", are ordinary words


def clean(text: str) -> str:
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(clean(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head(text: str, size: int) -> str:
    """At most `size` bytes from the start."""
    return text.encode(errors="replace")[:size].decode(errors="ignore")


def tail(text: str, size: int) -> str:
    """At most `size` bytes from the end."""
    return text[-size:].encode(errors="replace")[-size:].decode(errors="ignore") if size else ""


def last_line(text: str) -> str:
    return one_line(clean(text).strip().rpartition("\n")[2])


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def _with_inner_values(secret: str) -> Iterator[str]:
    """The secret and, if it is JSON, its long strings, which a program may print unescaped."""
    yield secret
    with suppress(*JSON_ERRORS):
        yield from (s for s in _strings_in(json.loads(secret)) if len(s) >= _SHORTEST_JSON_VALUE)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(inner)


class Redactor:
    """Replaces secret values, line by line, in plain text and in JSON."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        values = (value for secret in secrets for value in _with_inner_values(secret))
        forms = {line.strip() for value in values for line in value.splitlines()}
        forms |= {json.dumps(f, ensure_ascii=a)[1:-1] for f in forms for a in (True, False)}
        self._forms = [form for form in forms if len(form) >= SHORTEST_SECRET]
        self.longest = max(map(len, self._forms), default=0)

    def __call__(self, text: str) -> str:
        # All are found before any is replaced, since one secret may overlap another.
        spans = sorted(
            (match.start(), match.start() + len(form))
            for form in self._forms
            if form in text
            for match in re.finditer(f"(?={re.escape(form)})", text)
        )
        pieces, done = [], 0
        for start, end in spans:
            if start >= done:
                pieces += [text[done:start], "[redacted]"]
            done = max(done, end)
        return "".join([*pieces, text[done:]])
