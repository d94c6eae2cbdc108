"""Make one reply of a person's comments on a proposal's lines."""

import re
from collections.abc import Sequence

from msgspec import Struct

from routines_runner.system.text import one_line


class LineComment(Struct, frozen=True):
    file: str
    first: int
    last: int
    quote: str  # the lines as a diff has them, each with its sign
    text: str
    removed: bool = False  # they are all removed ones, so the numbers are those of the base


def as_one_reply(text: str, comments: Sequence[LineComment]) -> str:
    """Return the text, and then the comments in the order of the files and their lines."""
    in_order = sorted(comments, key=lambda comment: (comment.file, comment.first))
    return "\n\n".join([text, *map(_in_words, in_order)]).strip()


def _in_words(comment: LineComment) -> str:
    lines = f"line {comment.first}"
    if comment.last != comment.first:
        lines = f"lines {comment.first} to {comment.last}"
    if comment.removed:
        lines = f"removed {lines}"
    # The code is not the person's, so it must not be able to end its own quotation.
    longest = max(map(len, re.findall("`+", comment.quote)), default=0)
    fence = "`" * max(longest + 1, 3)
    heading = f"On {one_line(comment.file, 1000)}, {lines}:"
    return "\n".join([heading, f"{fence}diff", comment.quote, fence, comment.text.strip()])
