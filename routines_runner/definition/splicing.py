"""Change some words or items of a value where they stand, and keep its layout and comments.

A `source` is all that follows a key's colon, to the end of the value's last line.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.document import single_quoted

Span = tuple[int, int]
Spelling = Callable[[str], str]

BLOCK_HEADER = re.compile(r"\s+[|>][-+\d]*(?=(\s+#.*)?(\n|$))")
_QUOTED = r"""(?:\A|[\[,{]|\n\s*-?)\s*(?:"(?:\\.|[^"\\])*"|'(?:[^']|'')*')"""
_BEFORE_AN_ITEM = r"""(?:[:,\[]|^\s*-|^)\s*["']?"""
_AFTER_AN_ITEM = r"""["']?(?:\s*[,\]}]|\s*$)"""
_ENDING = r"\bon:[ \t]*[^\s,]+"  # what `after` waits for, which is no name
_MOST_PARTS = 1000  # comparing more would be slow, and no row is that long


def double_quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


_QUOTING: dict[str, Spelling] = {'"': double_quoted, "'": single_quoted}


class _Part(Struct, frozen=True):
    """A word or an item, where it stands and how it is written."""

    text: str
    span: Span
    spell: Spelling


class Value:
    """A key's value as the file has it, with the places of its comments."""

    def __init__(self, source: str, *, is_prose: bool = False) -> None:
        self.source = source
        self._header = BLOCK_HEADER.match(source)
        comment = "#"
        if is_prose and source.lstrip()[:1] not in "\"'|>":
            comment = r"#(?!\d)"  # "#12" is no comment
        searched = source
        if self._header:  # a block's text holds no comments
            searched = source.partition("\n")[0]
        found = re.finditer(rf"{_QUOTED}|(?<=\s)(?P<comment>{comment}.*)", searched)
        self.comments = [match.span("comment") for match in found if match["comment"]]

    def with_words(self, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
        """Yield the source with the new words, if the old ones can be found in it."""
        quote = _QUOTING.get(self._bare.lstrip()[:1])

        def escaped(word: str) -> str:
            return quote(word)[1:-1] if quote else word

        if parts := self._find(old, [escaped]):
            yield _spliced(self.source, parts, new, " ")

    def with_items(self, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
        """Yield the source with the new items: quoted as their neighbours are, then with `"`."""
        if parts := self._find(old, [*_QUOTING.values(), str]):
            yield _spliced(self.source, parts, new, ", ")
            quoted = [replace(part, spell=double_quoted) for part in parts]
            yield _spliced(self.source, quoted, new, ", ")

    def with_name(self, pattern: str, new: str, field: str | None = None) -> str:
        """Return the source with `new` for each whole item or field that the pattern matches.

        With `field`, only for the fields of that name.
        """
        before = rf"""(?:[{{,]|^)\s*["']?{field}["']?:\s*["']?""" if field else _BEFORE_AN_ITEM
        mention = rf"{_ENDING}|{before}(?P<name>{pattern})(?={_AFTER_AN_ITEM})"
        matches = list(re.finditer(mention, self._bare, re.IGNORECASE | re.MULTILINE))
        source = self.source
        for match in reversed(matches):
            if match["name"]:
                source = _replaced(source, match.span("name"), new)
        return source

    @property
    def _bare(self) -> str:
        """The source, with spaces in place of its comments and a block's header."""
        spans = list(self.comments)
        if self._header:
            spans.append(self._header.span())
        bare = self.source
        for start, end in spans:
            bare = _replaced(bare, (start, end), " " * (end - start))
        return bare

    def _find(self, texts: Sequence[str], spellings: Sequence[Spelling]) -> list[_Part]:
        """Find all of the texts, in order, or else return none of them."""
        if len(texts) > _MOST_PARTS:
            return []
        bare = self._bare
        position = 0
        parts = []
        for text in texts:
            spelled = {spell(text): spell for spell in spellings}
            any_spelling = re.compile("|".join(map(re.escape, spelled)))
            match = any_spelling.search(bare, position)
            if match is None:
                return []
            parts.append(_Part(text, match.span(), spelled[match[0]]))
            position = match.end()
        return parts


def _replaced(source: str, span: Span, text: str) -> str:
    start, end = span
    return source[:start] + text + source[end:]


def _spliced(source: str, old: Sequence[_Part], new: Sequence[str], separator: str) -> str:
    """Return the source with the parts that differ added, removed or replaced.

    It works from the end, so that the parts that are still to come stay where they are.
    """
    stretches = SequenceMatcher(None, [part.text for part in old], new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in reversed(stretches):
        if tag == "equal":
            continue
        pairs = list(zip(old[old_start:old_end], new[new_start:new_end], strict=False))
        position = old_start + len(pairs)
        removed = old[position:old_end]
        if added := new[new_start + len(pairs) : new_end]:
            neighbour = old[max(position - 1, 0)]
            line = _Line(source, neighbour.span)
            add = line.with_after if position else line.with_before
            source = add([neighbour.spell(text) for text in added], separator)
        for part in reversed(removed):
            source = _Line(source, part.span).without(separator)
        for part, text in reversed(pairs):
            source = _replaced(source, part.span, part.spell(text))
    return source


class _Line:
    """The line on which one word or item stands. Each change returns the whole source."""

    def __init__(self, source: str, span: Span) -> None:
        start, end = span
        self.before = source[:start].rpartition("\n")[2]
        self.part = source[start:end]
        self.after = source[end:].partition("\n")[0]
        self.above = source[:start].removesuffix(self.before)
        self.below = source[end:].removeprefix(self.after)
        self.comma = "" if "-" in self.before else ","  # a block list has none
        starts_line = re.fullmatch(r"\s*(-\s+)?", self.before)
        ends_line = re.fullmatch(r"\s*,?(?:\s+(?P<comment>#.*))?\s*", self.after)
        self.is_alone = bool(self.above and starts_line and ends_line)
        self.comment = ends_line["comment"] if ends_line else None

    def with_before(self, parts: list[str], separator: str) -> str:
        added = self._joint(separator).join([*parts, self.part])
        return self._with(self.before + added + self.after)

    def with_after(self, parts: list[str], separator: str) -> str:
        start = self.before + self.part
        joint = self._joint(separator)
        if joint == separator:
            return self._with(separator.join([start, *parts]) + self.after)
        below = f"\n{self.before}{joint.join(parts)}"
        if self.after.lstrip().startswith(","):
            return self._with(f"{start}{self.after}{below},")
        return self._with(start + self.comma + self.after + below)

    def without(self, separator: str) -> str:
        if self.is_alone and self.comment:
            return self._with(indent_of(self.before) + self.comment)
        if self.is_alone:
            return self.above.removesuffix("\n") + self.below
        gap_to_next = re.match(rf"(?=[\s,])\s*{separator.strip()}\s*(?=\S)", self.after)
        if gap_to_next and not self.comment:
            return self._with(self.before + self.after[gap_to_next.end() :])
        kept = self.before.rstrip().removesuffix(separator.strip()) or self.before
        return self._with(kept + self.after)

    def _joint(self, separator: str) -> str:
        """Return what goes between two parts. Items that have a line each go on that way."""
        if self.is_alone and "," in separator:
            return f"{self.comma}\n{self.before}"
        return separator

    def _with(self, line: str) -> str:
        return self.above + line + self.below


def indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())
