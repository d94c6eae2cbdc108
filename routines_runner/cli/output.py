"""Printing. What users and agents wrote is never read as markup or as a terminal's controls."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
import typer

from routines_runner.cadence.durations import format_duration
from routines_runner.models.runs import Run
from routines_runner.system import clock
from routines_runner.system.text import clean, dollars, one_line

_COLOURS = {
    **dict.fromkeys(("succeeded", "on", "ok", "done"), "green"),
    **dict.fromkeys(("failed", "invalid", "problem", "failure", "aside"), "red"),
    **dict.fromkeys(("held", "skipped", "cancelled", "waiting", "note", "approval"), "yellow"),
    **dict.fromkeys(("running", "queued", "proposal", "draft"), "cyan"),
}


class Status(str):
    """A cell that takes its colour from its first word."""

    __slots__ = ()


def say(*lines: str) -> None:
    for line in lines:
        print(clean(line), flush=True)


def warn(message: str) -> None:
    print(clean(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode(), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """On a terminal the last column wraps. In a pipe, cells are separated by tabs."""
    if not sys.stdout.isatty():
        for row in (headings, *rows) if any(headings) else rows:
            print("\t".join(one_line(cell, 2000) for cell in row))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(headings), header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        colours = (
            _COLOURS.get(c.partition(" ")[0]) if isinstance(c, Status) else None for c in row
        )
        cells = zip(row, colours, strict=True)
        table.add_row(*(Text(one_line(cell, 2000), style=colour or "") for cell, colour in cells))
    Console().print(table)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labels and values in two columns, with each value left whole so that it can be copied."""
    rows = [(label, value) for label, value in fields if value]
    width = max((len(label) for label, _ in rows), default=0)
    say(*(f"{label:<{width}}  {one_line(value, 2000)}" for label, value in rows))


def moment(at: datetime, now: datetime) -> str:
    """Such as "Tue 2027-01-05 02:00 (in 6h 12m)"."""
    return f"{clock.stamp(at)} ({relative(at, now)})"


def relative(at: datetime, now: datetime) -> str:
    seconds = round((at - now).total_seconds())
    gap = format_duration(abs(seconds))
    return f"in {gap}" if seconds >= 0 else f"{gap.partition(' ')[0]} ago"


def ending(run: Run) -> str:
    """Such as "digest succeeded in 4s for $0.02: Three commits."."""
    item = f" ({run.item_id})" if run.item_id else ""
    took = f" in {format_duration(run.duration)}" if run.duration is not None else ""
    cost = f" for {dollars(run.cost_usd)}" if run.cost_usd is not None else ""
    return f"{run.routine}{item} {run.verdict}{took}{cost}: {run.summary}"


def fail_if(condition: object) -> None:
    if condition:
        raise typer.Exit(1)
