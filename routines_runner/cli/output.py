"""Printing. What users and agents wrote is never read as markup or as a terminal's controls."""

import sys
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import typer

from routines_runner.cli.layout import wrapped
from routines_runner.system.hiding import to_show
from routines_runner.system.text import clean, one_line
from routines_runner.views.report import Line, Report


def present(report: Report[object]) -> None:
    """Print a report, with a command for each next step. Exit 1 if it failed."""
    say(*report.lines)
    print_facts({f"  {label}": lines for label, lines in report.facts.items()})
    warn(*report.warnings)
    fail_if(report.failed)


def present_json(report: Report[object], value: object) -> None:
    """Print JSON in place of a report's sentences. Its warnings still go to stderr."""
    print_json(value)
    warn(*report.warnings)
    fail_if(report.failed)


def present_result(report: Report[object], *, as_json: bool) -> None:
    """Print a report whose result is also its JSON."""
    if as_json:
        present_json(report, report.result)
    else:
        present(report)


def say(*lines: Line) -> None:
    for line in lines:
        print(wrapped(clean(str(line)), sys.stdout), flush=True)


def warn(*lines: Line) -> None:
    for line in lines:
        print(wrapped(clean(str(line)), sys.stderr), file=sys.stderr, flush=True)


def quote(text: str) -> None:
    """Print text that may be copied, and so keeps its own lines."""
    print(clean(text), flush=True)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(to_show(value))).decode(), flush=True)


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Print labels and values in two columns. A label without a value is left out."""
    rows = [(label, one_line(value, 2000)) for label, value in fields if value]
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, value in rows:
        print(f"{label:<{width}}{wrapped(value, sys.stdout, width)}", flush=True)


def print_facts(facts: Mapping[str, Sequence[Line]]) -> None:
    """Print each label once, beside its lines."""
    fields = []
    for label, lines in facts.items():
        for number, line in enumerate(lines):
            fields.append((label if number == 0 else "", str(line)))
    print_fields(fields)


def fail_if(condition: object) -> None:
    if condition:
        raise typer.Exit(1)
