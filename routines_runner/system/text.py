"""Making other people's text safe to show."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

from routines_runner.errors import JSON_ERRORS

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-~]"
# All controls but tab and newline, and the marks that reorder a line or cannot be encoded.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
REDACTED = "[redacted]"
# What follows it in stored text; see `hiding.py`. One that was cut short has no end.
SEAL_START = "\x1b]seal;"
SEAL_END = "\x07"
SEAL = re.compile(rf"{re.escape(SEAL_START)}([A-Za-z0-9_=-]*){SEAL_END}?")
_HIDDEN = re.compile(f"{re.escape(REDACTED)}(?:{SEAL.pattern})?")
_UNPRINTABLE = re.compile(f"{SEAL.pattern}|{_ESCAPE_SEQUENCE}|{CONTROL}")
SHORTEST_SECRET = 4
LONG_SECRET = 16  # no text holds one of this length by chance
_LONGEST_WORD = 7
_SHORTEST_ENCODED = 12
_LETTERS_AND_DIGITS = re.compile(r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{8}")
_SHORTEST_JSON_VALUE = 16  # shorter ones, such as "service_account", are ordinary words


def clean(text: str) -> str:
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(clean(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head(text: str, size: int) -> str:
    """At most `size` bytes from the start. Seals are not seen, so they do not count."""
    for seal in SEAL.finditer(text):
        if seal.start() <= size:
            size += len(seal[0])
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


def _forms_of(secret: str) -> set[str]:
    """Each line of it, as it is, as `one_line` leaves it, and escaped for JSON."""
    lines = {line.strip() for value in _with_inner_values(secret) for line in value.splitlines()}
    forms = lines | {" ".join(line.split()) for line in lines}
    forms |= {json.dumps(line, ensure_ascii=a)[1:-1] for line in lines for a in (True, False)}
    if len(secret) >= _SHORTEST_ENCODED:
        forms |= set(_encoded(secret.encode(errors="replace")))
    return {form for form in forms if len(form) >= SHORTEST_SECRET}


def _encoded(secret: bytes) -> Iterator[str]:
    """As it is in a URL, and in base64 such as that of `user:secret`, wherever it starts there."""
    yield quote(secret, safe="")
    for skipped in range(3):
        rest = secret[skipped:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3]).decode()


def is_no_chance(secret: str) -> bool:
    """Whether a text that holds it must have got it from the secret."""
    return len(secret) >= LONG_SECRET or _LETTERS_AND_DIGITS.search(secret) is not None


def is_a_word(secret: str) -> bool:
    """Whether it is as short and plain as `admin`, which ordinary text holds by chance."""
    return secret.isalpha() and len(secret) <= _LONGEST_WORD


class Redactor:
    """Replaces secret values, line by line: in plain text, in JSON, in a URL and in base64."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms = sorted({form for secret in secrets for form in _forms_of(secret)})
        self.longest = max(map(len, self._forms), default=0)

    def __call__(self, text: str) -> str:
        return self.replace(text, lambda _: REDACTED)

    def replace(self, text: str, stand_in: Callable[[str], str]) -> str:
        pieces = []
        done = 0
        for start, end in self.spans(text):
            pieces += [text[done:start], stand_in(text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return where the secrets are, in order. Those that overlap make one span."""
        found = sorted(span for form in self._forms for span in _places_of(form, text))
        if found and REDACTED in text:  # a secret such as `dact` is not hidden twice
            taken = {place for done in _HIDDEN.finditer(text) for place in range(*done.span())}
            found = [(start, end) for start, end in found if not {start, end - 1} & taken]
        spans: list[tuple[int, int]] = []
        for start, end in found:
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(spans[-1][1], end)
            else:
                spans.append((start, end))
        return spans

    def span_across(self, text: str, cut: int) -> tuple[int, int]:
        """Return the span that a cut there would split, or else an empty one at the cut."""
        offset = max(cut - self.longest, 0)
        for start, end in self.spans(text[offset : cut + self.longest]):
            if offset + start < cut < offset + end:
                return offset + start, offset + end
        return cut, cut

    def head(self, text: str, size: int) -> str:
        """Like `head`, but it leaves no half of a secret, which nothing would find later."""
        start, _ = self.span_across(text, len(head(text, size)))
        return text[:start]

    def tail(self, text: str, size: int) -> str:
        """Like `tail`, but it leaves no half of a secret."""
        _, end = self.span_across(text, len(text) - len(tail(text, size)))
        return text[end:]


def _places_of(form: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the form is, and where `one_line` has cut it short."""
    opening = form[:SHORTEST_SECRET]
    start = text.find(opening)
    while start >= 0:
        cut = text.find("…", start, start + len(form))
        if text.startswith(form, start):
            yield start, start + len(form)
        elif cut > start and form.startswith(text[start:cut]):
            yield start, cut
        start = text.find(opening, start + 1)
