"""A diff as a page shows it. The counts are of all of it, however little is shown.

`unidiff` cannot take its place: it fails on a path such as `a b/c`, and parses every line.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from routines_runner.system.text import counted

PAGE_LINES = 5000  # the most that a page of its own shows
_LONGEST_LINE = 2000
_LINES_FOR_A_FILE = 5  # a page lists one file for each five lines that it may show
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_CHANGES = {"+": "added", "-": "removed"}
_SIGNS = str.maketrans(" \t", "·→")


class DiffLine(Struct, frozen=True):
    kind: str
    text: str
    old: int | None = None
    new: int | None = None
    end: str = ""  # signs for the white space that ends it, where that may be the change


class FileDiff(Struct, frozen=True):
    name: str
    remarks: list[str]  # such as a new mode
    added: int
    removed: int
    lines: list[DiffLine]
    lines_left_out: int


class Diff(Struct, frozen=True):
    files: list[FileDiff]
    files_left_out: int
    lines_left_out: int


def read_diff(text: str, most_lines: int) -> Diff:
    pieces = [_header_and_body(piece) for piece in re.split(r"(?m)^diff --git ", text)[1:]]
    files = []
    room = most_lines
    for header, body in pieces[: max(most_lines // _LINES_FOR_A_FILE, 1)]:
        files.append(_file_diff(header.split("\n"), body, room))
        room -= len(files[-1].lines)
    total = sum(body.count("\n") for _, body in pieces)
    return Diff(files, len(pieces) - len(files), total - (most_lines - room))


def _header_and_body(piece: str) -> tuple[str, str]:
    """Split one file's diff. Each line of the body comes after a newline."""
    header, marker, rest = piece.removesuffix("\n").partition("\n@@")
    return header, marker + rest


def _file_diff(header: list[str], body: str, room: int) -> FileDiff:
    same = re.fullmatch(r'("?)\w/(.*)\1 \1\w/\2\1', header[0])
    remarks = [line for line in header[1:] if not re.match(r"index|---|\+\+\+", line)]
    removed, added = (re.findall(rf"\n{sign}(.*)", body) for sign in ("-", r"\+"))
    if added and _without_line_ends(added) == _without_line_ends(removed) and added != removed:
        remarks.append("only its line ends change")
    ends = {line.endswith("\r") for line in re.findall(r"\n[-+ ](.*)", body)}
    shown = body.split("\n", room + 1)[1 : room + 1]
    return FileDiff(
        name=same[2] if same else header[0],
        remarks=remarks,
        added=len(added),
        removed=len(removed),
        lines=list(_lines(shown, ends_differ=len(ends) > 1)),
        lines_left_out=body.count("\n") - len(shown),
    )


def _without_line_ends(lines: list[str]) -> list[str]:
    return [line.removesuffix("\r") for line in lines]


def _lines(lines: list[str], *, ends_differ: bool) -> Iterator[DiffLine]:
    old = 0
    new = 0
    for line in lines:
        if hunk := _HUNK.match(line):
            old = int(hunk[1])
            new = int(hunk[2])
        text = line.removesuffix("\r")
        if line.startswith(("@", "\\")):
            yield DiffLine("hunk", _visible(text))
            continue
        kind = _CHANGES.get(line[:1], "same")
        words = text
        if kind != "same" and len(text) <= _LONGEST_LINE:
            words = text.rstrip(" \t")
        end = text[len(words) :].translate(_SIGNS)
        if ends_differ and text != line:
            end += "CRLF"
        in_old = kind != "added"
        in_new = kind != "removed"
        yield DiffLine(kind, _visible(words), old if in_old else None, new if in_new else None, end)
        if in_old:
            old += 1
        if in_new:
            new += 1


def _visible(line: str) -> str:
    """Spell out the characters that would hide or reorder code, and cut a long line."""
    text = line[:_LONGEST_LINE]
    rest = len(line) - _LONGEST_LINE
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c == "\t" else f"<U+{ord(c):04X}>" for c in text)
    return f"{text} … and {counted(rest, 'more character')}" if rest > 0 else text
