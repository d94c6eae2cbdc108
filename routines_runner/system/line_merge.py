"""Merge two edits of a text, line by line.

`git merge-file` takes edits to neighbouring lines for a conflict. In frontmatter, where each line
is a key, most edits are that close.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple


class _Edit(NamedTuple):
    """These lines take the place of the base's from `start` up to `stop`."""

    start: int
    stop: int
    lines: list[str]

    def overlaps(self, other: "_Edit") -> bool:
        if self.start < other.stop and other.start < self.stop:
            return True
        touches = self.start <= other.stop and other.start <= self.stop
        adds_the_same = any(line.strip() and line in other.lines for line in self.lines)
        return self == other or (touches and adds_the_same)


def merged(base: str, winner: str, other: str) -> str:
    """Return the base with all of the winner's edits, and the other's that overlap none of them."""
    lines = base.split("\n")
    winning = list(_edits(lines, winner.split("\n")))
    others = _edits(lines, other.split("\n"))
    spared = [edit for edit in others if not any(map(edit.overlaps, winning))]
    for edit in sorted([*winning, *spared], reverse=True):  # from the end, so no number shifts
        lines[edit.start : edit.stop] = edit.lines
    return "\n".join(lines)


def _edits(old: list[str], new: list[str]) -> Iterator[_Edit]:
    for kind, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        lines = new[new_start:new_stop]
        if len(lines) == stop - start:  # each was changed where it stands
            for number, line in enumerate(lines, start):
                yield _Edit(number, number + 1, [line])
        else:
            yield _Edit(start, stop, lines)
