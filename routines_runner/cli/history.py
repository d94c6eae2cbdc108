"""The `history` command, which lists runs."""

from typing import Annotated

import typer

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.common import AsJson, OptionalName
from routines_runner.cli.layout import SUMMARY, Coloured, print_filled_columns
from routines_runner.cli.output import print_json, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import command
from routines_runner.models.outcomes import warning_lines
from routines_runner.models.runs import Run
from routines_runner.system import clock
from routines_runner.system.text import one_line
from routines_runner.views import teams
from routines_runner.views.history import Search, parse_since, parse_statuses, search
from routines_runner.views.json_views import run_json

_HEADINGS = ("Run", "Routine", "When", "Trigger", "Worker", "Status", "Took", "Cost", SUMMARY)


def history(
    cli: typer.Context,
    name: OptionalName = None,
    status: Annotated[
        list[str] | None,
        typer.Option("--status", metavar="STATUS", help="Only these, such as failed,cancelled."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 3d, yesterday or 2027-01-05.")
    ] = None,
    grep: Annotated[
        str,
        typer.Option(metavar="TEXT", help="Only runs with this text in what they reported."),
    ] = "",
    tries: Annotated[bool, typer.Option("--tries", help="List tries in place of runs.")] = False,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10**9, metavar="N", help="How many.")
    ] = 20,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. A skipped one says why."""
    scope = Scope(cli, everywhere)
    start = None if since is None else parse_since(since, scope.here.now)
    wanted = Search(name, parse_statuses(status or ()), start, grep, tries)
    is_filtered = wanted != Search(name)
    projects = scope.having(name)
    warn(*teams.unheard(projects, name))
    found = search(projects, wanted, limit + 1)
    shown = found[:limit]
    if as_json:
        print_json([scope.field(ctx) | run_json(ctx, run) for ctx, run in shown])
    elif shown:
        rows = ((*scope.cell(ctx), *_row(run.as_shown, named=not name)) for ctx, run in shown)
        print_filled_columns((*scope.heading, *_HEADINGS), rows)
        if is_filtered and found != shown:
            warn("Older runs match too; --limit shows more.")
    elif is_filtered:
        say("No run matches.")
    else:
        say(f"Nothing has run yet; {command('trigger', name or 'NAME')} runs a routine now.")


def _row(run: Run, *, named: bool) -> tuple[str, ...]:
    summary = run.summary
    if run.fallback:  # first, as a terminal may have no room for the warning at the end
        summary = f"(on {run.choice}) {summary}"
    if run.item_id:
        summary = f"{run.item_id}: {summary}"
    return (
        run.id,
        run.routine if named else "",
        clock.stamp(run.at).partition(" ")[2],
        run.trigger,
        run.worker or "",
        Coloured(run.verdict),
        "" if run.duration is None else format_duration(run.duration),
        str(run.cost) if run.has_a_cost else "",
        " ".join([one_line(summary, 200), *warning_lines(run.warnings)]),
    )
