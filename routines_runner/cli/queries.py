"""list, show, history, next, stats."""

from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from routines_runner.cadence.durations import format_duration
from routines_runner.cadence.parse import parse_moment
from routines_runner.cadence.words import describe
from routines_runner.cli.common import AsJson, Name, OptionalName, project
from routines_runner.cli.layout import SUMMARY, Status, print_table
from routines_runner.cli.output import moment, print_fields, print_json, quote, relative, say, warn
from routines_runner.errors import UsageError, command
from routines_runner.models.runs import Cost, Run
from routines_runner.operations import descriptions, json_views, queries
from routines_runner.reports.overview import Overview
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.text import dollars, one_line

_HISTORY = ("Run", "Routine", "When", "Trigger", "Worker", "Status", "Took", "Cost", SUMMARY)
_LENGTHS_OF_TIME = ("timeout", "idle_timeout", "retry_delay", "gate_timeout", "catch_up", "jitter")


def list_routines(cli: typer.Context, as_json: AsJson = False) -> None:
    """List the project's routines, with their last and next runs."""
    ctx = project(cli)
    routines = queries.list_routines(ctx)
    if as_json:
        print_json([json_views.routine_json(ctx.store, routine) for routine in routines])
    elif not routines:
        say(f"There are no routines in {ctx.project.routines}; `routines new NAME` writes one.")
    else:
        rows = (
            (r.name, _state(r), r.cadence_text, _last(r.last_run, ctx.now), _next(r, ctx.now))
            for r in routines
        )
        print_table(("Routine", "State", "Cadence", "Last run", "Next run"), rows)
        if problems := [_named(r, problem) for r in routines for problem in r.problems]:
            say("", *problems)
    if any(routine.enabled for routine in routines) and not daemon_ipc.daemon_runs():
        warn("No daemon is running, so nothing fires; run `routines daemon start`.")


def show(cli: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Show one routine: its state, what it may do, its settings and its prompt."""
    ctx = project(cli)
    overview = queries.show(ctx, name)
    if as_json:
        print_json(json_views.routine_detail_json(ctx.store, overview))
        return
    routine, last = overview.routine, overview.last_run
    print_fields(
        [
            ("Routine", overview.name),
            ("Description", routine.description if routine else ""),
            ("File", overview.file or ""),
            ("State", _state(overview)),
            ("Cadence", overview.cadence_text),
            ("Next run", moment(overview.next_run, ctx.now) if overview.next_run else ""),
            ("Last run", f"{_last(last, ctx.now)}: {last.summary}" if last else "never"),
            ("Powers", " ".join(descriptions.powers(ctx.project, routine)) if routine else ""),
            *(("Problem", problem) for problem in overview.problems),
        ]
    )
    if routine:
        say("")
        settings = json_views.settings_in_use(routine)
        if routine.triggers.github:
            settings["github"] = str(routine.triggers.github)
        print_fields((key, _setting(key, value)) for key, value in settings.items())
        if prompt := routine.body.strip():
            quote(f"\n{prompt}")


def history(
    cli: typer.Context,
    name: OptionalName = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. A skipped one says why."""
    ctx = project(cli)
    runs = queries.history(ctx, name, limit)
    if as_json:
        print_json([json_views.run_json(ctx.store, run) for run in runs])
    elif not runs:
        say(f"Nothing has run yet; {command('trigger', name or 'NAME')} runs a routine now.")
    else:
        rows = [_HISTORY, *(_history_row(run, named=not name) for run in runs)]
        shown = [n for n, (_, *cells) in enumerate(zip(*rows, strict=True)) if any(cells)]
        top, *rest = ([row[n] for n in shown] for row in rows)
        print_table(top, rest)


def next_times(
    cli: typer.Context,
    name: Name,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many.")] = 5,
    after: Annotated[str | None, typer.Option(metavar="ISO", help="Count from this time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say a routine's cadence in words, and list its next times."""
    ctx = project(cli)
    cadence = queries.cadence_of(ctx, name)
    try:
        start = parse_moment(after, cadence.zone) if after else None
    except ValueError:
        raise UsageError(f"--after: '{after}' is not a time; write 2027-01-05T09:00") from None
    times = [
        t.astimezone(ZoneInfo(cadence.zone)) for t in queries.next_times(ctx, name, count, start)
    ]
    if as_json:
        print_json([time.isoformat(timespec="seconds") for time in times])
        return
    overview = queries.show(ctx, name)
    verb = "runs" if overview.enabled or cadence.on_demand else "is off. Once enabled, it runs"
    seconds = ":%S" if any(time.second for time in times) else ""
    say(f"{overview.name} {verb} {describe(cadence)}.")
    say(*(f"  {time:%a %Y-%m-%d %H:%M{seconds} %Z}" for time in times))


def stats(
    cli: typer.Context,
    name: OptionalName = None,
    days: Annotated[int, typer.Option(min=1, max=10_000, help="How far to look back.")] = 90,
    as_json: AsJson = False,
) -> None:
    """Show runs, success rate, duration, cost and reviews for each routine."""
    ctx = project(cli)
    rows = queries.stats(ctx, ctx.now - timedelta(days=days), name)
    if as_json:
        print_json(rows)
    elif not rows:
        say(f"No run has ended in the last {days} days.")
    else:
        headings = ("Routine", "Runs", "Success", "Skipped", "Mean time", "Cost")
        print_table((*headings, "Accepted", "Rejected", "Per accepted"), map(_stats_row, rows))


def _named(routine: Overview, problem: str) -> str:
    return problem if problem.startswith(f"{routine.file}:") else f"{routine.name}: {problem}"


def _state(routine: Overview) -> Status:
    plain = routine.reason in (None, "disabled", routine.state)
    return Status(routine.state if plain else f"{routine.state} ({routine.reason})")


def _last(run: Run | None, now: datetime) -> str:
    if run is None:
        return "never"
    return Status(
        f"{run.verdict} {relative(run.finished_at, now)}" if run.finished_at else run.verdict
    )


def _next(routine: Overview, now: datetime) -> str:
    if routine.next_run is None:
        return ""
    when = relative(routine.next_run, now) if routine.next_run >= now else "overdue"
    return f"check {when}" if routine.is_gated else when


def _setting(key: str, value: object) -> str:
    if key in _LENGTHS_OF_TIME and isinstance(value, int | float):
        return format_duration(value)
    if key in ("budget", "daily_budget") and isinstance(value, float):
        return dollars(value)
    if isinstance(value, dict):
        return ", ".join(f"{name}={_setting(name, part)}" for name, part in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(_setting(key, part) for part in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _history_row(run: Run, *, named: bool) -> tuple[str, ...]:
    return (
        run.id,
        run.routine if named else "",
        clock.stamp(run.at).partition(" ")[2],
        run.trigger,
        run.worker or "",
        Status(run.verdict),
        "" if run.duration is None else format_duration(run.duration),
        str(run.cost) if run.attempts and run.engine != "command" and run.ended else "",
        one_line(f"{run.item_id}: {run.summary}" if run.item_id else run.summary, 200),
    )


def _stats_row(row: queries.Stats) -> tuple[str, ...]:
    return (
        row.routine,
        str(row.runs),
        "" if row.success_rate is None else f"{row.success_rate:.0%}",
        str(row.skipped),
        "" if row.mean_duration_s is None else format_duration(row.mean_duration_s),
        str(Cost(row.cost_usd, row.cost_estimated)),
        str(row.accepted),
        str(row.rejected),
        str(Cost(row.cost_per_accepted_usd, row.cost_estimated)) if row.accepted else "",
    )
