"""Between the history here and the record's lines: what is said of a run, in each direction."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import TypeVar

from msgspec.structs import replace

from routines_runner.models.outcomes import Outcome, Reason, Status, skipped
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Elsewhere, Item, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.scheduling import retention
from routines_runner.scheduling.end import end_run
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed
from routines_runner.system.text import one_line
from routines_runner.team.claims import as_seen
from routines_runner.team.record import MOST_LINES, Line, Record

Choice = TypeVar("Choice", bound=StrEnum)


def occurrence_of(run: Run) -> str | None:
    """Return what every member calls it. No clock but the cadence's has a part in that."""
    if run.request.screened:  # it is one item of an occurrence that has been claimed
        return None
    if run.traits.on_cadence:
        return f"{run.due_at.timestamp():.3f}"
    return run.request.commit


def new_line(run: Run, routine: Routine, member: str, now: datetime) -> Line:
    checks = routine.gate_timeout * (bool(routine.gate) + bool(routine.for_each))
    return Line(
        run=run.id,
        member=member,
        trigger=run.trigger,
        occurrence=occurrence_of(run),
        item=run.item_id,
        thread=run.thread,
        due_at=round(run.due_at.timestamp(), 3),
        started_at=int(now.timestamp()),
        expires_at=int(now.timestamp() + checks + routine.timeout),
    )


def own_run(ctx: Context, switch: Switch, line: Line) -> Run | None:
    run = ctx.store.runs.get(line.run)
    is_own = run and (run.project, run.routine) == (switch.project, switch.routine)
    return run if run and is_own and not run.elsewhere else None


def with_own_endings(ctx: Context, switch: Switch, record: Record) -> Record:
    """Close this machine's claims whose runs have ended.

    The history is the only note of a claim, so one is closed whatever crashed in between.
    """
    return replace(record, lines=tuple(_brought_up(ctx, switch, line) for line in record.lines))


def _brought_up(ctx: Context, switch: Switch, line: Line) -> Line:
    run = own_run(ctx, switch, line)
    is_open = line.status is Status.RUNNING or line.reason == Reason.INTERRUPTED
    if run and run.ended and is_open:
        return replace(
            line,
            expires_at=0,
            status=run.status,
            reason=run.reason,
            # That of a failure may quote the log.
            summary=one_line(run.summary) if run.succeeded else "",
            seen_commit=run.covered_commit,
            asking=run.asking,
        )
    if line.asking and (known := ctx.store.runs.get(line.run)) and not known.asking:
        return replace(line, asking=False)  # it was answered or dismissed here
    return line


def take_in(ctx: Context, switch: Switch, record: Record) -> None:
    """Give each of the others' runs a row here: a skip that says who ran it, and how it went."""
    runs = ctx.store.runs
    now = ctx.now.timestamp()
    oldest = retention.cutoff(ctx.store, ctx.settings, ctx.now).timestamp()
    with ctx.store.transaction():
        stand_ins = runs.taken_elsewhere(switch.project, switch.routine, 2 * MOST_LINES)
        rows = {row.elsewhere.run: row for row in stand_ins if row.elsewhere}
        for line in (as_seen(line, now) for line in record.lines):
            if own := own_run(ctx, switch, line):
                if own.asking and line.reason == Reason.QUESTION and not line.asking:
                    runs.update(own, asking=False, unread=False)
                continue
            row = rows.get(line.run)
            if row is None and line.started_at > oldest:
                row = _new_row(ctx, switch, line)
            if row:
                _update_row(ctx, row, line)


def elsewhere(line: Line) -> Elsewhere:
    outcome = Outcome(line.status, _known(Reason, line.reason), line.summary)
    started_at = datetime.fromtimestamp(line.started_at, UTC)
    return Elsewhere(line.run, line.member, outcome, started_at, line.seen_commit)


def _new_row(ctx: Context, switch: Switch, line: Line) -> Run | None:
    """Return this machine's own run of that occurrence, or else one more.

    None if it is not time yet.
    """
    trigger = _known((t for t in Trigger if t is not Trigger.TRY), line.trigger) or Trigger.MANUAL
    due_at = datetime.fromtimestamp(line.due_at, UTC)
    taken = skipped(Reason.ELSEWHERE, "")
    unfinished = (
        ctx.store.runs.unfinished(switch.project, switch.routine) if line.occurrence else []
    )
    if twin := next((run for run in unfinished if occurrence_of(run) == line.occurrence), None):
        return None if twin.status is Status.RUNNING else end_run(ctx, twin, taken)
    is_to_come = TRAITS[trigger].on_cadence and switch.next_due and switch.next_due <= due_at
    if is_to_come or line.status is Status.SKIPPED:
        return None
    row = Run(
        id=line.run,
        project=switch.project,
        routine=switch.routine,
        trigger=trigger,
        occurrence=f"elsewhere {line.run}",
        status=taken.status,
        reason=taken.reason,
        due_at=due_at,
        due_count=0,  # a due time has its own row here, such as `missed`
        not_before=due_at,
        finished_at=ctx.now,
        thread=line.thread,
    )
    return row if ctx.store.runs.add(row) else None


def _update_row(ctx: Context, row: Run, line: Line) -> None:
    runs = ctx.store.runs
    theirs = elsewhere(line)
    if not row.ended:  # its supervisor has yet to settle it
        return
    if row.id != line.run and not runs.get(line.run):
        row = runs.take_id(row, line.run)
    summary = _said(theirs)
    was_answered = row.asking and not line.asking
    if was_answered or revealed(row.summary) != summary:
        request = replace(row.request, item=Item(line.item, line.item) if line.item else None)
        runs.update(row, elsewhere=theirs, summary=summary, asking=line.asking, request=request)


def _said(theirs: Elsewhere) -> str:
    outcome = theirs.outcome
    if outcome.status is Status.RUNNING:
        return f"{theirs.member} took it."
    reason = f" ({outcome.reason})" if outcome.reason else ""
    return f"{theirs.member} took it: {outcome.status}{reason}. {outcome.summary}".strip()


def _known(choices: Iterable[Choice], word: str | None) -> Choice | None:
    return next((choice for choice in choices if choice == word), None)
