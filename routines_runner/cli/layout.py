"""Fit tables and sentences to a terminal. In a pipe they are left as they are."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import TYPE_CHECKING, TextIO

from routines_runner.system.text import one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

SUMMARY = "Summary"
_NARROWEST_SUMMARY = 40
_GAP = 2
_COLOURS = {
    **dict.fromkeys(("succeeded", "on", "ok", "done"), "green"),
    **dict.fromkeys(("failed", "invalid", "problem", "failure", "aside"), "red"),
    **dict.fromkeys(("held", "skipped", "cancelled", "waiting", "note", "approval"), "yellow"),
    **dict.fromkeys(("question", "asking"), "magenta"),
    **dict.fromkeys(("running", "queued", "proposal", "draft", "action"), "cyan"),
}


class Coloured(str):
    """A cell that takes its colour from its first word."""

    __slots__ = ()


def wrapped(text: str, stream: TextIO, indent: int = 0) -> str:
    """Wrap text for a terminal, but never inside a path or a `command`, which people copy."""
    if not stream.isatty():
        return text
    width = max(shutil.get_terminal_size().columns - indent, 20)
    tied = re.sub(r"`[^`\n]*`", lambda span: span[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    lines = (line for part in tied.split("\n") for line in wrapper.wrap(part) or [""])
    return f"\n{' ' * indent}".join(lines).replace("\0", " ")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table in the first layout that fits. In a pipe, tabs separate the cells."""
    if not sys.stdout.isatty():
        if any(headings):
            rows = (headings, *rows)
        for row in rows:
            print("\t".join(one_line(cell, 2000) for cell in row))
        return
    from rich.console import Console
    from rich.table import Table

    console = Console()
    cells = [list(map(_text, row)) for row in (headings, *rows)]
    widths = [max(cell.cell_len for cell in column) + _GAP for column in zip(*cells, strict=True)]
    if sum(widths) - _GAP <= console.width and any(headings):
        _print_unwrapped(console, cells, widths)
        return
    needed = sum(widths[:-1]) + min(widths[-1], _NARROWEST_SUMMARY)
    if headings[-1] == SUMMARY and needed > console.width:
        _print_in_two_lines(console, cells, widths[:-1])
        return
    fitted = _fitted(cells, console.width)
    if not fitted and any(headings):
        _print_in_two_lines(console, cells, widths, labelled=True)
        return
    table = Table(box=None, pad_edge=False, show_header=any(headings), header_style="bold")
    for heading, width in zip_longest(headings, fitted):
        table.add_column(heading, overflow="fold", width=width)
    for texts in cells[1:]:
        table.add_row(*texts)
    console.print(table)


def print_filled_columns(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table without the columns that have nothing in them."""
    table = [headings, *rows]
    filled = [n for n, (_, *cells) in enumerate(zip(*table, strict=True)) if any(cells)]
    top, *rest = ([row[n] for n in filled] for row in table)
    print_table(top, rest)


def _fitted(cells: list[list["Text"]], room: int) -> list[int]:
    """Return the columns' widths, narrowed to fit, or none if that would break a word."""
    from rich.cells import cell_len

    columns = [[cell.plain for cell in column] for column in zip(*cells, strict=True)]
    widths = [max(map(cell_len, column)) for column in columns]
    words = [max(map(cell_len, " ".join(column).split()), default=0) for column in columns]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - room):
        if not (loose := [n for n, width in enumerate(widths) if width > words[n]]):
            return []
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _print_unwrapped(console: "Console", cells: list[list["Text"]], widths: list[int]) -> None:
    """Print rows that fit as they are. rich's table takes a second for every 1,000."""
    from rich.segment import Segment, Segments

    segments: list[Segment] = []
    for number, row in enumerate(cells):
        for cell, width in zip(row, widths, strict=True):
            style = console.get_style((cell.style or "none") if number else "bold")
            segments += Segment(cell.plain, style), Segment(" " * (width - cell.cell_len))
        segments[-1] = Segment.line()
    console.print(Segments(segments), crop=False)


def _print_in_two_lines(
    console: "Console", cells: list[list["Text"]], widths: list[int], *, labelled: bool = False
) -> None:
    """Print the summary below its row, with any other column that has no room."""
    from rich.text import Text

    fitting = sum(end - _GAP <= console.width for end in accumulate(widths))
    for number, row in enumerate(cells):
        for cell, width in zip(row[:fitting], widths, strict=False):
            cell.align("left", width)
        line = Text("", "" if number else "bold").join(row[:fitting])
        line.rstrip()
        console.print(line, soft_wrap=True)
        below = zip(cells[0][fitting:], row[fitting:], strict=True)
        parts = (f"{label}: {cell}" if labelled else cell.plain for label, cell in below if cell)
        if number and (rest := " · ".join(parts)):
            console.print(Text(f"  {wrapped(rest, sys.stdout, 2)}", "dim"), soft_wrap=True)


def _text(cell: str) -> "Text":
    from rich.text import Text

    colour = _COLOURS.get(cell.partition(" ")[0]) if isinstance(cell, Coloured) else None
    return Text(one_line(cell, 2000), style=colour or "")
