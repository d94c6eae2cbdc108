"""The `show` command, which prints one routine or one run."""

import sys
from collections.abc import Iterator

import typer

from routines_runner.cadence.durations import format_duration
from routines_runner.cli.common import AsJson, NameOrRun, project
from routines_runner.cli.entries import print_commands, print_entry
from routines_runner.cli.output import print_fields, print_json, quote, say, warn
from routines_runner.models.runs import Run
from routines_runner.operations import authority, glancing, inbox
from routines_runner.store.context import Context
from routines_runner.system.text import dollars
from routines_runner.views import descriptions, evidence, json_views, status, threads
from routines_runner.views.changes import changed_files
from routines_runner.views.entry_lookup import entry_of_id, proposal_entry
from routines_runner.views.inbox import Entry, entries_of_routine
from routines_runner.views.logs import file_to_show
from routines_runner.views.lookup import context_of, run_by_id
from routines_runner.views.next_run import describe_next_run
from routines_runner.views.runs import what_it_left
from routines_runner.views.status import outcome_and_age, state_of
from routines_runner.views.teams import describe, unheard
from routines_runner.views.times import moment

_LENGTHS_OF_TIME = ("timeout", "idle_timeout", "retry_delay", "gate_timeout", "catch_up", "jitter")


def show(cli: typer.Context, name: NameOrRun, as_json: AsJson = False) -> None:
    """Show a routine, a run's answer, cost and changes, or an entry of the inbox."""
    ctx = project(cli)
    run = run_by_id(ctx, name)
    where = context_of(ctx, run) if run else ctx
    if entry := _current_entry(where, name):
        _show_entry(where, entry, as_json=as_json)
    elif run:
        _show_run(ctx, run, as_json=as_json)
    else:
        _show_routine(ctx, name, as_json=as_json)


def _show_routine(ctx: Context, name: str, *, as_json: bool) -> None:
    warn(*unheard([ctx], name))
    if as_json:
        print_json(json_views.routine_detail_json(ctx, status.show(ctx, name)))
    else:
        _print_routine(ctx, name)


def _current_entry(ctx: Context, given: str) -> Entry | None:
    """Return the entry of this id. A proposal is refreshed first, and may then be gone."""
    entry = entry_of_id(ctx, given)
    if entry and entry.evidence:
        warn(*glancing.at_proposals([ctx], entry.routine))
        return entry_of_id(ctx, given)
    return entry


def _show_entry(ctx: Context, entry: Entry, *, as_json: bool) -> None:
    if as_json:
        print_json({"project": ctx.project.path} | json_views.entry_json(entry))
        return
    print_entry(ctx, entry)
    say("")
    print_commands(ctx, entry)


def _show_run(ctx: Context, run: Run, *, as_json: bool) -> None:
    where = context_of(ctx, run)
    if not run.as_it_ran.ended:  # a teammate may have taken it, or ended it
        warn(*unheard([where], run.routine))
    entry = proposal_entry(where, run)
    if not as_json:
        _print_run(ctx, run, entry)
        return
    turn = json_views.turn_json(where, threads.turn_of(where, run))
    proposal = json_views.entry_json(entry) if entry else None
    print_json({"project": where.project.path} | turn | {"proposal": proposal})


def _print_routine(ctx: Context, name: str) -> None:
    overview = status.show(ctx, name)
    authority.note_held(ctx, overview)
    routine = overview.routine
    last = overview.last_run.as_shown if overview.last_run else None
    print_fields(
        [
            ("Routine", overview.name),
            ("Description", routine.description if routine else ""),
            ("File", overview.file or ""),
            ("State", state_of(overview)),
            ("Cadence", overview.cadence_text),
            ("Next run", describe_next_run(overview, lambda at: moment(at, ctx.now))),
            ("Last run", f"{outcome_and_age(last, ctx.now)}: {last.summary}" if last else "never"),
            *(("Warning", warning) for warning in (last.warnings if last else ())),
            *(("Proposal", line) for line in _proposals(ctx, overview.name)),
            ("Team", " ".join(describe(ctx, overview.name))),
            ("Powers", " ".join(descriptions.powers(ctx.project, routine)) if routine else ""),
            *(("Problem", problem) for problem in overview.problems),
        ]
    )
    if routine:
        say("")
        settings = json_views.settings_in_use(routine)
        if routine.triggers.github:
            settings["github"] = str(routine.triggers.github)
        if routine.actions:  # which the powers have spelt out
            settings["actions"] = list(routine.actions)
        print_fields((key, _setting(key, value)) for key, value in settings.items())
        if prompt := routine.body.strip():
            quote(f"\n{prompt}")


def _proposals(ctx: Context, name: str) -> Iterator[str]:
    for entry in entries_of_routine(ctx, name):
        if entry.evidence:
            yield f"{entry.id}: {entry.summary} ({evidence.in_short(entry)})"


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


def _print_run(ctx: Context, run: Run, proposal: Entry | None) -> None:
    print_fields(_facts(ctx, run.as_shown))
    if run.answer.strip():
        say("")
        _print_answer(run)
    elif run.diagnostics:
        quote(f"\n{run.diagnostics}")
    if changes := changed_files(ctx, run):
        quote(f"\n{changes}")
    if proposal:
        say("")
        heading = ("Part of", f"{proposal.id}: {proposal.summary}")
        print_fields([heading, *evidence.remarks(proposal)])
    if left := list(what_it_left(context_of(ctx, run), run)):
        say("", *left)
    inbox.mark_read(ctx, run)


def _facts(ctx: Context, run: Run) -> Iterator[tuple[str, str]]:
    yield "Run", f"{run.id} of {run.routine} ({run.trigger})"
    yield "Project", "" if run.project == ctx.project.id else context_of(ctx, run).project.path
    yield "Item", run.item_id
    if reply := run.request.reply:
        yield "Reply", f"to {reply.to}. {descriptions.SPEAKERS[reply.speaker]}: {reply.text}"
    yield "Status", run.verdict
    yield "Summary", run.summary
    for warning in run.warnings:
        yield "Warning", warning
    yield "Changes", run.in_the_checkout or ""
    yield "Started" if run.started_at else "Due", moment(run.at, ctx.now)
    yield "Took", format_duration(run.duration) if run.duration else ""
    yield "Attempts", str(run.attempts) if run.attempts > 1 else ""
    yield "Worker", run.worker or ""
    yield "Model", run.model or ""
    yield "Cost", run.cost.in_full() if run.has_a_cost else ""
    yield "Tokens", f"{run.tokens:,}" if run.tokens else ""
    yield "Log", file_to_show(run)


def _print_answer(run: Run) -> None:
    if run.is_agent and sys.stdout.isatty():
        from routines_runner.cli.markdown import print_markdown

        print_markdown(run.answer)
    else:
        quote(run.answer.strip("\n"))
