"""The `stats` command, which prints success rates, costs and reviews."""

from datetime import datetime, timedelta
from typing import Annotated

import typer
from msgspec.structs import asdict

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.common import AsJson, OptionalName
from routines_runner.cli.layout import print_filled_columns, print_table
from routines_runner.cli.output import print_json, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import UsageError
from routines_runner.models.runs import Cost
from routines_runner.operations import glancing, review
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import one_line
from routines_runner.views.lookup import why_gone
from routines_runner.views.stats import (
    Stats,
    Version,
    stats,
    stats_by_version,
    total_of,
    unread_notice,
)

_RUNS = ("Routine", "Runs", "Success", "Skipped", "Mean time", "Cost")
_REVIEWS = ("Accepted", "Rejected", "Per accepted", "Useful")
_VERSIONS = ("Version", "Since", "Runs", "Success", "Mean cost", "Accepted", "Rejected", "Commit")


def print_stats(
    cli: typer.Context,
    name: OptionalName = None,
    days: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How far to look back.")
    ] = 90,
    by_version: Annotated[
        bool, typer.Option("--by-version", help="A row for each version of the routine's file.")
    ] = False,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """Show runs, success rate, duration, cost and reviews for each routine."""
    scope = Scope(cli, everywhere)
    since = scope.here.now - timedelta(days=days)
    if by_version:
        if name is None or everywhere:
            example = "`routines stats NAME --by-version`"
            raise UsageError(f"--by-version is for one routine here: {example}")
        _print_versions(scope.here, name, since, as_json=as_json)
        return
    rows = []
    projects = scope.having(name)
    present = [ctx for ctx in projects if not why_gone(ctx)]
    warn(*glancing.at_proposals(present, name))
    for ctx in projects:
        rows += [(ctx, row) for row in stats(ctx, since, name)]
    if as_json:
        print_json([scope.field(ctx) | asdict(row) for ctx, row in rows])
    elif rows:
        _print_rows(scope, rows)
    else:
        say(f"No run has ended in the last {days} days.")


def _print_rows(scope: Scope, rows: list[tuple[Context, Stats]]) -> None:
    cells = [(*scope.cell(ctx), *_cells(row)) for ctx, row in rows]
    if len(rows) > 1:
        total = total_of([row for _, row in rows])
        cells.append((*("" for _ in scope.heading), *_cells(total)))
    print_table((*scope.heading, *_RUNS, *_REVIEWS), cells)
    for ctx, row in rows:
        if row.nobody_reads and (notice := unread_notice(ctx, row.routine)):
            warn(": ".join([*scope.cell(ctx), notice]))


def _cells(row: Stats) -> tuple[str, ...]:
    cost = ""
    per_accepted = ""
    if row.agent_runs or row.cost_usd is not None:
        cost = str(Cost(row.cost_usd, row.cost_estimated))
        if row.cost_per_accepted_usd is not None:
            per_accepted = str(Cost(row.cost_per_accepted_usd, row.cost_estimated))
    rated = row.useful + row.not_useful
    return (
        row.routine,
        str(row.runs),
        "" if row.success_rate is None else f"{row.success_rate:.0%}",
        str(row.skipped),
        "" if row.mean_duration_s is None else format_duration(row.mean_duration_s),
        cost,
        str(row.accepted),
        str(row.rejected),
        per_accepted,
        f"{row.useful} of {rated}" if rated else "",
    )


def _print_versions(ctx: Context, name: str, since: datetime, *, as_json: bool) -> None:
    warn(*review.refresh(ctx, name))
    versions = stats_by_version(ctx, name, since)
    if as_json:
        print_json([_version_json(version) for version in versions])
    elif versions:
        print_filled_columns(_VERSIONS, map(_version_cells, versions))
        if not any(version.current for version in versions):
            say("", "None of these runs is known to have followed the file as it is now.")
    else:
        say(f"No run of {name} has succeeded or failed since {since.astimezone():%Y-%m-%d}.")


def _version_json(row: Version) -> dict[str, object]:
    return asdict(row) | {
        "first_run_at": clock.iso(row.first_run_at),
        "last_run_at": clock.iso(row.last_run_at),
    }


def _version_cells(row: Version) -> tuple[str, ...]:
    commit = f"{row.commit[:7]} {row.commit_subject}" if row.commit else "not found in git"
    return (
        row.version[:7] if row.version else "unknown",
        f"{row.first_run_at.astimezone():%b %d}",
        str(row.runs),
        f"{row.success_rate:.0%}",
        "" if row.cost_usd is None else str(Cost(row.mean_cost_usd, row.cost_estimated)),
        str(row.accepted),
        str(row.rejected),
        one_line(commit, 60) if row.version else "",
    )
