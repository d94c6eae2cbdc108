"""next, stats."""

from datetime import timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

import typer
from msgspec.structs import asdict

from routines_runner.cadence.durations import format_duration
from routines_runner.cadence.parse import parse_moment
from routines_runner.cadence.words import describe
from routines_runner.cli.common import AsJson, Name, OptionalName, project
from routines_runner.cli.layout import print_table
from routines_runner.cli.output import print_json, say
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.cli.versions import print_versions
from routines_runner.errors import UsageError
from routines_runner.models.runs import Cost
from routines_runner.views import status
from routines_runner.views.stats import Stats
from routines_runner.views.stats import stats as stats_of


def next_times(
    cli: typer.Context,
    name: Name,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many.")] = 5,
    after: Annotated[str | None, typer.Option(metavar="ISO", help="Count from this time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say a routine's cadence in words, and list its next times."""
    ctx = project(cli)
    cadence = status.cadence_of(ctx, name)
    try:
        start = parse_moment(after, cadence.zone) if after else None
    except ValueError:
        raise UsageError(f"--after: '{after}' is not a time; write 2027-01-05T09:00") from None
    times = [
        t.astimezone(ZoneInfo(cadence.zone)) for t in status.next_times(ctx, name, count, start)
    ]
    if as_json:
        print_json([time.isoformat(timespec="seconds") for time in times])
        return
    overview = status.show(ctx, name)
    verb = "runs" if overview.enabled or cadence.on_demand else "is off. Once enabled, it runs"
    seconds = ":%S" if any(time.second for time in times) else ""
    say(f"{overview.name} {verb} {describe(cadence)}.")
    say(*(f"  {time:%a %Y-%m-%d %H:%M{seconds} %Z}" for time in times))


def stats(
    cli: typer.Context,
    name: OptionalName = None,
    days: Annotated[int, typer.Option(min=1, max=10_000, help="How far to look back.")] = 90,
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
            raise UsageError(
                "--by-version is for one routine here: `routines stats NAME --by-version`"
            )
        print_versions(scope.here, name, since, as_json=as_json)
        return
    rows = [(ctx, row) for ctx in scope.having(name) for row in stats_of(ctx, since, name)]
    if as_json:
        print_json([scope.field(ctx) | asdict(row) for ctx, row in rows])
    elif not rows:
        say(f"No run has ended in the last {days} days.")
    else:
        headings = (*scope.heading, "Routine", "Runs", "Success", "Skipped", "Mean time", "Cost")
        cells = ((*scope.cell(ctx), *_stats_row(row)) for ctx, row in rows)
        print_table((*headings, "Accepted", "Rejected", "Per accepted"), cells)


def _stats_row(row: Stats) -> tuple[str, ...]:
    has_a_cost = row.agent_runs or row.cost_usd is not None
    return (
        row.routine,
        str(row.runs),
        "" if row.success_rate is None else f"{row.success_rate:.0%}",
        str(row.skipped),
        "" if row.mean_duration_s is None else format_duration(row.mean_duration_s),
        str(Cost(row.cost_usd, row.cost_estimated)) if has_a_cost else "",
        str(row.accepted),
        str(row.rejected),
        str(Cost(row.cost_per_accepted_usd, row.cost_estimated))
        if row.accepted and has_a_cost
        else "",
    )
