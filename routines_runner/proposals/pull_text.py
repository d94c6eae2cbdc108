"""Bring a pull request's title and description up to date, and keep what people have made of them.

A hidden line of the description, the ledger, has a hash of the title and of each paragraph that the
runner wrote. So any machine can tell those from a person's, with nothing stored.
"""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto

from msgspec import Struct

from routines_runner.repo.forge import BODY_BYTES, PullText
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.text import abridged, hashed

_PART_BYTES = 30_000
_TITLE = "title"
_LEDGER = re.compile(r"^<!-- routines:((?: [\w+-]+=[0-9a-f,]*)+) -->", re.MULTILINE)
_SIGNATURE = re.compile(r"^---\nRoutine: ([^\n]*)\nRoutine-Run: (\S+)", re.MULTILINE)


class Upkeep(Enum):
    RENEWED = auto()  # each time
    ONCE = auto()  # since no other machine has a run's answer to write it again
    REPLACING = auto()  # once, and the answers before it go


class Part(Struct, frozen=True):
    key: str  # the same on every machine
    text: str  # as Markdown
    upkeep: Upkeep = Upkeep.ONCE


class _Paragraph(Struct, frozen=True):
    text: str
    key: str | None = None  # of its part, or None if it is a person's


class Signature(Struct, frozen=True):
    routine: str
    run: str


class Page:
    """A pull request's words, as they are edited."""

    def __init__(self, found: PullText) -> None:
        body = found.body.replace("\r\n", "\n")  # as a browser saves it
        body, ledger = _without_last(_LEDGER, body)
        body, signature = _without_last(_SIGNATURE, body)
        entries = (entry.partition("=") for entry in ledger[1].split()) if ledger else ()
        self._ledger = {key: re.findall(r"\w+", hashes) for key, _, hashes in entries}
        self._title = found.title
        self._paragraphs = [_Paragraph(text) for text in _split(body)]
        self.has_a_ledger = ledger is not None
        self.signature = Signature(*signature.groups()) if signature else None
        for key in self._ledger:
            if key != _TITLE:
                self._claim(key)

    @property
    def keys(self) -> list[str]:
        return list(self._ledger)

    def recognise(self, titles: Collection[str], part: Part | None) -> None:
        """Take these for the runner's, where there is no ledger to say so."""
        if self._title in titles:
            self._ledger[_TITLE] = [_hash(self._title)]
        if part:
            self._ledger[part.key] = [_hash(text) for text in _split(part.text)]
            self._claim(part.key)

    def retitle(self, title: str) -> None:
        """Set the title, unless a person has."""
        title = leaving(title, Audience.PLAIN)
        if not self._title or self._ledger.get(_TITLE) == [_hash(self._title)]:
            self._title = title
            self._ledger[_TITLE] = [_hash(title)]

    def write(self, parts: Sequence[Part]) -> None:
        """Add the parts that are new, in their order, and renew those that ask for it."""
        for number, part in enumerate(parts):
            if part.key in self._ledger and part.upkeep is not Upkeep.RENEWED:
                continue
            if part.upkeep is Upkeep.REPLACING:
                for key in self._answers():
                    self._cut_to_heading(key)
            self._put(part, before=[later.key for later in parts[number + 1 :]])

    def remove(self, key: str) -> None:
        self._paragraphs = [each for each in self._paragraphs if each.key != key]
        del self._ledger[key]

    def signed(self, signature: str) -> PullText:
        """Return the words to send. If they are too many, the oldest answers go."""
        for key in self._answers():
            if len(self._body(signature).encode()) > BODY_BYTES:
                self._cut_to_heading(key)
        return PullText(self._title, self._body(signature))

    def _body(self, signature: str) -> str:
        entries = (f"{key}={','.join(hashes)}" for key, hashes in self._ledger.items())
        ledger = f"<!-- routines: {' '.join(entries)} -->"
        return "\n\n".join([*(each.text for each in self._paragraphs), ledger, f"---\n{signature}"])

    def _claim(self, key: str) -> None:
        unfound = list(self._ledger[key])
        for place, paragraph in enumerate(self._paragraphs):
            if paragraph.key is None and _hash(paragraph.text) in unfound:
                unfound.remove(_hash(paragraph.text))
                self._paragraphs[place] = _Paragraph(paragraph.text, key)

    def _put(self, part: Part, before: Collection[str]) -> None:
        """Write a part in its old place. What a person has changed or deleted does not return."""
        texts = _split(_as_it_leaves(part.text))
        still_there = {_hash(each.text) for each in self._paragraphs if each.key == part.key}
        touched = set(self._ledger.get(part.key, ())) - still_there
        new = [_Paragraph(text, part.key) for text in texts if _hash(text) not in touched]
        keys = [each.key for each in self._paragraphs]
        places = (place for place, key in enumerate(keys) if key == part.key or key in before)
        place = next(places, len(keys))
        self._paragraphs[place:] = [
            *new,
            *(each for each in self._paragraphs[place:] if each.key != part.key),
        ]
        self._ledger[part.key] = [_hash(text) for text in texts]

    def _answers(self) -> list[str]:
        """Return the keys of the runs' answers, oldest first."""
        return [key for key in self._ledger if run_of(key)]

    def _cut_to_heading(self, key: str) -> None:
        own = [each for each in self._paragraphs if each.key == key]
        heading = own[0] if own and own[0].text.startswith("### ") else None
        self._paragraphs = [each for each in self._paragraphs if each.key != key or each is heading]
        self._ledger[key] = [_hash(heading.text)] if heading else []


def answer_key(run_id: str) -> str:
    return f"run-{run_id}"


def run_of(key: str) -> str | None:
    """Return the run whose answer has that key."""
    return key.removeprefix("run-") if key.startswith("run-") else None


def _without_last(pattern: re.Pattern[str], text: str) -> tuple[str, re.Match[str] | None]:
    """Take out the last match. An earlier one is only something that an answer has quoted."""
    found = list(pattern.finditer(text))
    if not found:
        return text, None
    return text[: found[-1].start()] + text[found[-1].end() :], found[-1]


def _split(text: str) -> list[str]:
    """Return the paragraphs. Joined again they are the same text, but for the space at its end."""
    text = text.rstrip()
    return re.split(r"(?<!\n)\n\n", text) if text else []


def _hash(text: str) -> str:
    return hashed(" ".join(text.split()))[:6]


def _as_it_leaves(text: str) -> str:
    """Return the text safe to send. It is cut after that, since hiding can make it longer."""
    cut = abridged(leaving(text, Audience.MARKDOWN), _PART_BYTES)
    return leaving(_closed(cut), Audience.MARKDOWN)


def _closed(text: str) -> str:
    """End a code fence or an HTML comment that would swallow all that follows the text."""
    from markdown_it import MarkdownIt

    last = MarkdownIt("commonmark").parse(f"{text}\n\nThe end")[-1]
    if last.type == "fence":
        return f"{text}\n{last.markup}"
    if last.type == "html_block":
        return _closed(text.replace("<", "&lt;"))
    return text
