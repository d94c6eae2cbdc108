"""Changing some words or items of a value where they stand, with its layout and comments kept.

A `source` is all that follows a key's colon, to the end of the value's last line.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

Span = tuple[int, int]
Spelling = Callable[[str], str]

BLOCK_HEADER = re.compile(r"\s+[|>][-+\d]*(?=(\s+#.*)?(\n|$))")
_QUOTED = r"""(?:\A|[\[,{]|\n\s*-?)\s*(?:"(?:\\.|[^"\\])*"|'(?:[^']|'')*')"""
_MOST_PARTS = 1000  # comparing more would be slow, and no row is that long


def double_quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _single_quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


_QUOTING: dict[str, Spelling] = {'"': double_quoted, "'": _single_quoted}


class _Part(Struct, frozen=True):
    """A word or an item, where it stands and how it is written."""

    text: str
    span: Span
    spell: Spelling


class Value:
    def __init__(self, source: str, *, is_prose: bool) -> None:
        """In prose without quotes, `#12` is no comment."""
        self.source, self._header = source, BLOCK_HEADER.match(source)
        in_bare_prose = is_prose and source.lstrip()[:1] not in "\"'|>"
        comment = r"#(?!\d)" if in_bare_prose else "#"
        searched = source.partition("\n")[0] if self._header else source
        found = re.finditer(rf"{_QUOTED}|(?<=\s)(?P<comment>{comment}.*)", searched)
        self.comments = [match.span("comment") for match in found if match["comment"]]

    def with_words(self, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
        """The source with the new words, if the old ones can be found in it."""
        quote = _QUOTING.get(self._bare.lstrip()[:1])
        if parts := self._find(old, [lambda word: quote(word)[1:-1] if quote else word]):
            yield _spliced(self.source, parts, new, " ")

    def with_items(self, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
        """The source with the new items: quoted as their neighbours are, then in double quotes."""
        if parts := self._find(old, [*_QUOTING.values(), str]):
            yield _spliced(self.source, parts, new, ", ")
            quoted = [replace(part, spell=double_quoted) for part in parts]
            yield _spliced(self.source, quoted, new, ", ")

    @property
    def _bare(self) -> str:
        """The source, with spaces in place of its comments and a block's header."""
        letters = list(self.source)
        for start, end in [*self.comments, *([self._header.span()] if self._header else [])]:
            letters[start:end] = " " * (end - start)
        return "".join(letters)

    def _find(self, texts: Sequence[str], spellings: Sequence[Spelling]) -> list[_Part]:
        """All of them, in order, or none."""
        bare, position, parts = self._bare, 0, []
        for text in texts[:_MOST_PARTS]:
            spelled = {spell(text): spell for spell in spellings}
            if match := re.compile("|".join(map(re.escape, spelled))).search(bare, position):
                parts.append(_Part(text, match.span(), spelled[match[0]]))
                position = match.end()
        return parts if len(parts) == len(texts) else []


def _spliced(source: str, old: Sequence[_Part], new: Sequence[str], separator: str) -> str:
    """From the end, so that the parts that are still to come stay where they are."""
    opcodes = SequenceMatcher(None, [part.text for part in old], new).get_opcodes()
    for tag, start, end, first, last in reversed(opcodes):
        if tag == "equal":
            continue
        paired = min(end - start, last - first)
        neighbour = old[max(start + paired - 1, 0)]
        added = [neighbour.spell(text) for text in new[first + paired : last]]
        if added:
            line = _Line(source, neighbour.span)
            source = (line.with_after if start + paired else line.with_before)(added, separator)
        for part in reversed(old[start + paired : end]):
            source = _Line(source, part.span).without(separator)
        for part, text in reversed([*zip(old[start:end], new[first:last], strict=False)]):
            source = source[: part.span[0]] + part.spell(text) + source[part.span[1] :]
    return source


class _Line:
    """The line on which one word or item stands."""

    def __init__(self, source: str, span: Span) -> None:
        above, newline, self.before = source[: span[0]].rpartition("\n")
        self.after, next_line, below = source[span[1] :].partition("\n")
        self.above, self.part, self.below = above + newline, source[slice(*span)], next_line + below
        self.indent = self.before.removesuffix(self.before.lstrip())
        self.comma = "" if "-" in self.before else ","  # a block list has none
        rest = re.fullmatch(r"\s*,?(?:\s+(#.*))?\s*", self.after)
        self.is_alone = bool(newline and rest and re.fullmatch(r"\s*(-\s+)?", self.before))
        self.comment = rest and rest[1]

    def with_before(self, parts: list[str], separator: str) -> str:
        added = self._joint(separator).join([*parts, self.part])
        return self._with(self.before + added + self.after)

    def with_after(self, parts: list[str], separator: str) -> str:
        start, joint = self.before + self.part, self._joint(separator)
        if joint == separator:
            return self._with(separator.join([start, *parts]) + self.after)
        below = f"\n{self.before}{joint.join(parts)}"
        if self.after.lstrip().startswith(","):
            return self._with(f"{start}{self.after}{below},")
        return self._with(start + self.comma + self.after + below)

    def without(self, separator: str) -> str:
        if self.is_alone and self.comment:
            return self._with(self.indent + self.comment)
        if self.is_alone:
            return self.above.removesuffix("\n") + self.below
        gap = rf"\s*{separator.strip()}\s*"
        if not self.comment and (following := re.match(rf"(?=[\s,]){gap}(?=\S)", self.after)):
            return self._with(self.before + self.after[following.end() :])
        kept = self.before.rstrip().removesuffix(separator.strip()) or self.before
        return self._with(kept + self.after)

    def _joint(self, separator: str) -> str:
        """Items that have a line each go on that way."""
        return f"{self.comma}\n{self.before}" if self.is_alone and "," in separator else separator

    def _with(self, line: str) -> str:
        return self.above + line + self.below
