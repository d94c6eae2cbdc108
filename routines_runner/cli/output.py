"""Printing. What users and agents wrote is never read as markup or as a terminal's controls."""

import sys
from collections.abc import Iterable
from datetime import datetime

import msgspec
import typer

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.layout import wrapped
from routines_runner.models.runs import Run
from routines_runner.system import clock
from routines_runner.system.hiding import to_show
from routines_runner.system.text import clean, one_line


def say(*sentences: str) -> None:
    for sentence in sentences:
        print(wrapped(clean(sentence), sys.stdout), flush=True)


def warn(message: str) -> None:
    print(wrapped(clean(message), sys.stderr), file=sys.stderr, flush=True)


def quote(text: str) -> None:
    """For what may be copied, and so keeps its own lines."""
    print(clean(text), flush=True)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(to_show(value))).decode(), flush=True)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Labels and values in two columns."""
    rows = [(label, one_line(value, 2000)) for label, value in fields if value]
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, value in rows:
        print(f"{label:<{width}}{wrapped(value, sys.stdout, width)}", flush=True)


def moment(at: datetime, now: datetime) -> str:
    """Such as "Tue 2027-01-05 02:00 (in 6h 12m)"."""
    return f"{clock.stamp(at)} ({relative(at, now)})"


def relative(at: datetime, now: datetime) -> str:
    seconds = round((at - now).total_seconds())
    if seconds == 0:
        return "now" if at >= now else "just now"
    gap = format_duration(abs(seconds))
    return f"in {gap}" if seconds > 0 else f"{gap.partition(' ')[0]} ago"


def ending(run: Run) -> str:
    """Such as "digest succeeded in 4s for $0.02: Three commits."."""
    item = f" ({run.item_id})" if run.item_id else ""
    seconds = round(run.duration or 0, 2)
    took = f" in {format_duration(seconds)}" if seconds else ""
    cost = f" for {run.cost}" if run.cost_usd is not None else ""
    return f"{run.routine}{item} {run.verdict}{took}{cost}: {run.summary}"


def fail_if(condition: object) -> None:
    if condition:
        raise typer.Exit(1)
