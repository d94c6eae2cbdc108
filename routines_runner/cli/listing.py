"""The `list` and `next` commands, which show the routines and their next times."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from routines_runner.cadence.parse import parse_moment
from routines_runner.cadence.words import describe
from routines_runner.cli.common import AsJson, Name, project
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import print_json, say, warn
from routines_runner.cli.scope import Everywhere, Scope
from routines_runner.errors import UsageError
from routines_runner.operations import authority
from routines_runner.system import daemon_ipc
from routines_runner.views import status, teams
from routines_runner.views.json_views import routines_json
from routines_runner.views.next_run import describe_next_run
from routines_runner.views.status import Listed
from routines_runner.views.times import relative

_HEADINGS = ("Routine", "State", "Cadence", "Last run", "Next run")


def list_routines(
    cli: typer.Context, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """List the routines, with their last and next runs. Those that need you come first."""
    scope = Scope(cli, everywhere)
    projects = scope.present()
    warn(*teams.unheard(projects))
    # With --all, a personal routine shows only where it is in use, and not once for every project.
    found = status.listing(projects, with_unused_personal=not everywhere)
    if as_json:
        shown = routines_json(scope.here, [each.overview for each in found])
        print_json([scope.field(each.ctx) | one for each, one in zip(found, shown, strict=True)])
    elif found:
        _print_routines(scope, found)
    else:
        where = "any project" if everywhere else scope.here.project.routines
        say(f"There are no routines in {where}; `routines new NAME` writes one.")
    if any(each.overview.enabled for each in found) and not daemon_ipc.daemon_runs():
        warn("No daemon is running, so nothing fires; run `routines daemon start`.")


def next_times(
    cli: typer.Context,
    name: Name,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, max=10_000, metavar="N", help="How many.")
    ] = 5,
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
    times = status.next_local_times(ctx, name, count, start)
    if as_json:
        print_json([time.isoformat(timespec="seconds") for time in times])
        return
    overview = status.show(ctx, name)
    if overview.enabled or cadence.on_demand:
        say(f"{overview.name} runs {describe(cadence)}.")
    else:
        say(f"{overview.name} is off. Once enabled, it runs {describe(cadence)}.")
    seconds = ":%S" if any(time.second for time in times) else ""
    for time in times:
        say(f"  {time:%a %Y-%m-%d %H:%M{seconds} %Z}")


def _print_routines(scope: Scope, found: list[Listed]) -> None:
    """Print the table and the problems. In a pipe, the order and the cells stay plain."""
    for_a_person = sys.stdout.isatty()
    if for_a_person:
        found = sorted(found, key=lambda each: each.urgency)
    now = scope.here.now
    rows = [(*scope.cell(e.ctx), *_row(e, now, for_a_person=for_a_person)) for e in found]
    print_table((*scope.heading, *_HEADINGS), rows)
    problems = []
    for each in found:
        for problem in each.named_problems:
            problems.append(": ".join([*scope.cell(each.ctx), problem]))
        authority.note_held(each.ctx, each.overview)
    if problems:
        say("", *problems)


def _row(listed: Listed, now: datetime, *, for_a_person: bool) -> tuple[str, ...]:
    overview = listed.overview
    name = overview.name
    if for_a_person and overview.personal:
        name += " (personal)"
    state = listed.state_and_needs if for_a_person else status.state_of(overview)
    last = status.last_outcome(overview.last_run, now)
    next_run = describe_next_run(overview, lambda at: relative(at, now) if at >= now else "overdue")
    return name, Coloured(state), overview.cadence_text, Coloured(last), next_run
