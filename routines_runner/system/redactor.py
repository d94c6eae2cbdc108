"""Find secrets in a text, in each of the forms in which a program may print them."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

from routines_runner.errors import JSON_ERRORS
from routines_runner.system.text import SEAL, head, tail

Span = tuple[int, int]

REDACTED = "[redacted]"
_HIDDEN = re.compile(f"{re.escape(REDACTED)}(?:{SEAL.pattern})?")
SHORTEST_SECRET = 4
LONG_SECRET = 16  # no text holds one of this length by chance
_WORD = re.compile("[A-Za-z]{1,10}|[0-9]{1,5}")
_SHORTEST_ENCODED = 12
_LETTERS_AND_DIGITS = re.compile(r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{8}")
_SHORTEST_JSON_VALUE = 16  # shorter ones, such as "service_account", are ordinary words


def _with_inner_values(secret: str) -> Iterator[str]:
    """Yield the secret and, if it is JSON, its long strings, which a program may print alone."""
    yield secret
    with suppress(*JSON_ERRORS):
        for inner in _strings_in(json.loads(secret)):
            if len(inner) >= _SHORTEST_JSON_VALUE:
                yield inner


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in(list(value.values()))
    elif isinstance(value, list):
        for inner in value:
            yield from _strings_in(inner)


def _forms_of(secret: str) -> set[str]:
    """Return each way in which the secret, or a line of it, may turn up in a text."""
    forms = set()
    for value in _with_inner_values(secret):
        for line in map(str.strip, value.splitlines()):
            forms.add(line)
            forms.add(" ".join(line.split()))  # as `one_line` leaves it
            forms.add(json.dumps(line)[1:-1])
            forms.add(json.dumps(line, ensure_ascii=False)[1:-1])
    if len(secret) >= _SHORTEST_ENCODED:
        forms.update(_encoded(secret.encode(errors="replace")))
    return {form for form in forms if len(form) >= SHORTEST_SECRET}


def _encoded(secret: bytes) -> Iterator[str]:
    """Yield the secret as it looks in a URL, and inside base64 such as that of `user:secret`."""
    yield quote(secret, safe="")
    # base64 takes three bytes at a time, and the secret can start at any of the three.
    for skipped in range(3):
        rest = secret[skipped:]
        whole_groups = rest[: len(rest) // 3 * 3]
        yield base64.b64encode(whole_groups).decode()


def is_no_chance(secret: str) -> bool:
    """Return whether a secret is so long or odd that no text holds it by chance."""
    return len(secret) >= LONG_SECRET or _LETTERS_AND_DIGITS.search(secret) is not None


def is_a_word(secret: str) -> bool:
    """Return whether a secret is as plain as `localhost` or `5432`, which texts hold by chance."""
    return _WORD.fullmatch(secret) is not None


class Redactor:
    """Replaces secret values, line by line: in plain text, in JSON, in a URL and in base64."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._forms = sorted({form for secret in secrets for form in _forms_of(secret)})
        self._openings = {form[:SHORTEST_SECRET] for form in self._forms}
        self.longest = max(map(len, self._forms), default=0)
        self.is_empty = not self._forms

    def __call__(self, text: str) -> str:
        return self.replace(text, lambda _: REDACTED)

    def replace(self, text: str, stand_in: Callable[[str], str]) -> str:
        """Return the text with each secret replaced by what `stand_in` gives for it."""
        pieces = []
        done = 0
        for start, end in self.spans(text):
            pieces += [text[done:start], stand_in(text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    def spans(self, text: str) -> list[Span]:
        """Return where the secrets are, in order. Those that overlap make one span."""
        if not any(map(text.__contains__, self._openings)):  # as in nearly every text
            return []
        found = sorted(span for form in self._forms for span in _places_of(form, text))
        if found and REDACTED in text:
            found = _not_yet_hidden(found, text)
        return _joined(found)

    def span_across(self, text: str, cut: int) -> Span:
        """Return the span that a cut there would split, or else an empty one at the cut."""
        offset = max(cut - self.longest, 0)
        for start, end in self.spans(text[offset : cut + self.longest]):
            if offset + start < cut < offset + end:
                return offset + start, offset + end
        return cut, cut

    def head(self, text: str, size: int) -> str:
        """Return the text's `head`, less any half of a secret, which nothing would find later."""
        start, _ = self.span_across(text, len(head(text, size)))
        return text[:start]

    def tail(self, text: str, size: int) -> str:
        """Return the text's `tail`, less any half of a secret."""
        _, end = self.span_across(text, len(text) - len(tail(text, size)))
        return text[end:]


def _not_yet_hidden(spans: list[Span], text: str) -> list[Span]:
    """Drop the spans that start or end in a `[redacted]` or its seal, as `dact` would."""
    hidden = {place for found in _HIDDEN.finditer(text) for place in range(*found.span())}
    return [(start, end) for start, end in spans if start not in hidden and end - 1 not in hidden]


def _joined(spans: list[Span]) -> list[Span]:
    """Join those of the sorted spans that overlap."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and start < joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return joined


def _places_of(form: str, text: str) -> Iterator[Span]:
    """Yield where the form is in the text, also where `one_line` has cut it short."""
    opening = form[:SHORTEST_SECRET]
    start = text.find(opening)
    while start >= 0:
        cut = text.find("…", start, start + len(form))
        if text.startswith(form, start):
            yield start, start + len(form)
        elif cut > start and form.startswith(text[start:cut]):
            yield start, cut
        start = text.find(opening, start + 1)
