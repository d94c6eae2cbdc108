"""Find what gives a line of code its colours: its syntax, and the words that have changed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from pathlib import PurePosixPath

from msgspec import Struct
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

_LONGEST_LEXED_LINE = 500  # some lexers take quadratic time over a line
_MOST_EQUAL_PAIRS = 1500  # difflib takes cubic time over words that repeat, as in a table
_LINES_SEARCHED = 8  # how far on a removed line's new version is looked for
_ALIKE = 0.5
_WORD = re.compile(r"\w+|\s+|.")
# The first that holds a token gives its colour.
_COLOURS = {
    Token.Comment.Preproc: "keyword",
    Token.Comment: "comment",
    Token.Keyword.Constant: "constant",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Constant: "constant",
    Token.Name.Attribute: "constant",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Exception: "name",
    Token.Name.Tag: "name",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
}

Syntax = tuple[tuple[range, str], ...]  # the columns of a line that have each colour


class Span(Struct, frozen=True):
    text: str
    colour: str = ""
    is_changed: bool = False


def spans(text: str, syntax: Syntax, changed: Sequence[range]) -> list[Span]:
    """Cut a line wherever its colour or its marking changes. The pieces always make up the line."""
    colours = [""] * len(text)
    cuts = {0, len(text)}
    for columns, colour in syntax:
        colours[columns.start : columns.stop] = [colour] * len(columns)
        cuts.update((columns.start, columns.stop))
    for columns in changed:
        cuts.update((columns.start, columns.stop))
    marked = set[int]().union(*changed)
    return [
        Span(text[start:stop], colours[start], start in marked)
        for start, stop in pairwise(sorted(cuts))
        if start < len(text)
    ]


@lru_cache(maxsize=200)  # an open page is rendered again whenever a run starts or ends
def syntax_of(path: str, lines: tuple[str, ...]) -> list[Syntax]:
    """Return the colours of each line, in the language that the file's name gives."""
    found: list[list[tuple[range, str]]] = [[] for _ in lines]
    lexer = _lexer_for(PurePosixPath(path).name)
    if lexer is None:
        return [() for _ in lines]
    short_lines = (line if len(line) <= _LONGEST_LEXED_LINE else "" for line in lines)
    row = 0
    column = 0
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(short_lines) + "\n"):
        colour = _colour_of(token)
        for count, piece in enumerate(text.split("\n")):
            if count:
                row += 1
                column = 0
            if colour and piece and row < len(found):
                found[row].append((range(column, column + len(piece)), colour))
            column += len(piece)
    return [tuple(line) for line in found]


@lru_cache(maxsize=1000)
def _lexer_for(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


@lru_cache(maxsize=1000)
def _colour_of(token: tuple[str, ...]) -> str:
    return next((colour for family, colour in _COLOURS.items() if token in family), "")


def edited_lines(removed: Sequence[str], added: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pair each removed line with the added one that is an edit of it, if any is. Yield indexes."""
    first_free = 0
    for index, line in enumerate(removed):
        candidates = range(first_free, min(first_free + _LINES_SEARCHED, len(added)))
        likeness = {other: _likeness(line, added[other]) for other in candidates}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is not None and likeness[best] >= _ALIKE:
            yield index, best
            first_free = best + 1


def changed_words(old: str, new: str) -> tuple[list[range], list[range]]:
    """Return the columns that differ, in the old line and in the new."""
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    old_columns = [0, *accumulate(map(len, old_words))]
    new_columns = [0, *accumulate(map(len, new_words))]
    in_old = []
    in_new = []
    for removed, added in _differences(old_words, new_words):
        in_old.append(range(old_columns[removed.start], old_columns[removed.stop]))
        in_new.append(range(new_columns[added.start], new_columns[added.stop]))
    return in_old, in_new


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[range, range]]:
    """Yield the stretches of words that differ. Where many repeat, one stretch covers them all."""
    counts = Counter(word for word in new if not word.isspace())
    if sum(counts[word] for word in old) > _MOST_EQUAL_PAIRS:
        start = _count_shared(old, new)
        end = _count_shared(old[start:][::-1], new[start:][::-1])
        yield range(start, len(old) - end), range(start, len(new) - end)
        return
    for tag, *ends in SequenceMatcher(str.isspace, old, new).get_opcodes():
        if tag != "equal":
            yield range(*ends[:2]), range(*ends[2:])


def _count_shared(old: list[str], new: list[str]) -> int:
    """Count the words with which both begin."""
    return len(list(takewhile(bool, map(str.__eq__, old, new))))


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, _visible_words(one), _visible_words(other)).quick_ratio()


def _visible_words(line: str) -> list[str]:
    return [word for word in _WORD.findall(line) if not word.isspace()]
