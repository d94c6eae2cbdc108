"""Copy runs between the history here and the team's record, in each direction."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import TypeVar

from msgspec.structs import replace

from routines_runner.kinds import kind_of
from routines_runner.models.outcomes import Outcome, Reason, Status, skipped
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Elsewhere, Item, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.scheduling import retention
from routines_runner.scheduling.end import end_run
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed
from routines_runner.system.text import abridged, clean, one_line
from routines_runner.team.claims import as_seen
from routines_runner.team.record import MOST_FOLLOWERS, MOST_RUNS, Record, TeamRun

Choice = TypeVar("Choice", bound=StrEnum)

_ANSWER_BYTES = 8000
_FOLLOWED = (Status.SUCCEEDED, Status.FAILED)
_UNKNOWN_ENDING = skipped(Reason.ELSEWHERE, "The team's record no longer says how it ended.")


def occurrence_of(run: Run) -> str | None:
    """Return what every member calls it. No clock but the cadence's has a part in that."""
    if run.request.screened:  # it is one item of an occurrence that has been claimed
        return None
    if run.traits.on_cadence:
        return f"{run.due_at.timestamp():.3f}"
    if follows_a_run(run):
        return run.occurrence.split()[0]  # that run's id
    return run.request.commit


def follows_a_run(run: Run) -> bool:
    return run.trigger is Trigger.AFTER and run.occurrence.split()[-1] in _FOLLOWED


def new_claim(run: Run, routine: Routine, member: str, now: datetime) -> TeamRun:
    checks = routine.gate_timeout * (bool(routine.gate) + bool(routine.for_each))
    return TeamRun(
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


def own_run(ctx: Context, switch: Switch, team_run: TeamRun) -> Run | None:
    run = ctx.store.runs.get(team_run.run)
    is_own = run and (run.project, run.routine) == (switch.project, switch.routine)
    return run if run and is_own and not run.elsewhere else None


def with_own_endings(ctx: Context, switch: Switch, record: Record) -> Record:
    """Close this machine's claims whose runs have ended.

    The history is the only note of a claim, so one is closed whatever crashed in between.
    """
    runs = tuple(_brought_up(ctx, switch, team_run) for team_run in record.runs)
    return replace(record, runs=runs)


def _brought_up(ctx: Context, switch: Switch, team_run: TeamRun) -> TeamRun:
    run = own_run(ctx, switch, team_run)
    is_open = team_run.status is Status.RUNNING or team_run.reason == Reason.INTERRUPTED
    if run and run.ended and is_open:
        return replace(
            _with_answer(team_run, run) if switch.shares_answers else team_run,
            expires_at=0,
            status=run.status,
            reason=run.reason,
            # That of a failure may quote the log.
            summary=one_line(run.summary) if run.succeeded else "",
            seen_commit=run.covered_commit,
            asking=run.asking,
            followers=_followers(ctx, run),
            has_changes=run.commit is not None,
            depth=run.request.depth,
            handed_back=run.request.handed_back and run.status is not Status.CANCELLED,
        )
    if team_run.asking and (known := ctx.store.runs.get(team_run.run)) and not known.asking:
        return replace(team_run, asking=False)  # it was answered or dismissed here
    return team_run


def _with_answer(team_run: TeamRun, run: Run) -> TeamRun:
    answer = abridged(clean(run.answer), _ANSWER_BYTES) if run.succeeded else ""
    return replace(
        team_run, answer=answer, cost_usd=run.cost_usd, cost_estimated=run.cost_estimated
    )


def _followers(ctx: Context, run: Run) -> tuple[str, ...] | None:
    """Name the shared routines that were queued here after the run. None if it fires none."""
    if run.status not in _FOLLOWED or run.asking or run.reason is Reason.EXPLAINED:
        return None
    if not kind_of(run).is_the_routines_news(ctx, run):
        return None
    names = [
        switch.routine
        for switch in ctx.store.switches.following(run.project)
        if switch.shared
        if ctx.store.runs.fired(
            run.project, switch.routine, Trigger.AFTER, f"{run.id} {run.status}"
        )
    ]
    return tuple(names[:MOST_FOLLOWERS])


def take_in(ctx: Context, switch: Switch, record: Record) -> None:
    """Give each of the others' runs a row here: a skip that says who ran it, and how it went."""
    runs = ctx.store.runs
    now = ctx.now.timestamp()
    oldest = retention.cutoff(ctx.store, ctx.settings, ctx.now).timestamp()
    with ctx.store.transaction():
        stand_ins = runs.taken_elsewhere(switch.project, switch.routine, 2 * MOST_RUNS)
        rows = {row.elsewhere.run: row for row in stand_ins if row.elsewhere}
        for team_run in (as_seen(team_run, now) for team_run in record.runs):
            if own := own_run(ctx, switch, team_run):
                if own.asking and team_run.reason == Reason.QUESTION and not team_run.asking:
                    runs.update(own, asking=False, unread=False)
                continue
            row = rows.get(team_run.run)
            if row is None and team_run.started_at > oldest:
                row = _new_row(ctx, switch, team_run)
            if row:
                _update_row(ctx, row, team_run)
        for id, row in rows.items():
            if row.as_it_ran.status is Status.RUNNING and not record.find_run(id):
                _give_up_on(ctx, row)


def _give_up_on(ctx: Context, row: Run) -> None:
    assert row.elsewhere
    theirs = replace(row.elsewhere, outcome=_UNKNOWN_ENDING)
    ctx.store.runs.update(row, elsewhere=theirs, summary=_said(theirs))


def awaits_an_ending(ctx: Context, switch: Switch) -> bool:
    """Whether a teammate's run still shows here as running."""
    rows = ctx.store.runs.taken_elsewhere(switch.project, switch.routine, MOST_RUNS)
    return any(row.as_it_ran.status is Status.RUNNING for row in rows)


def elsewhere(team_run: TeamRun) -> Elsewhere:
    outcome = Outcome(team_run.status, _known(Reason, team_run.reason), team_run.summary)
    started_at = datetime.fromtimestamp(team_run.started_at, UTC)
    return Elsewhere(team_run.run, team_run.member, outcome, started_at, team_run.seen_commit)


def _new_row(ctx: Context, switch: Switch, team_run: TeamRun) -> Run | None:
    """Return this machine's own run of that occurrence, or else one more.

    None if it is not time yet, or if the occurrence was handed back.
    """
    if team_run.handed_back:
        return None
    real_triggers = (trigger for trigger in Trigger if trigger is not Trigger.TRY)
    trigger = _known(real_triggers, team_run.trigger) or Trigger.MANUAL
    due_at = datetime.fromtimestamp(team_run.due_at, UTC)
    taken = skipped(Reason.ELSEWHERE, "")
    unfinished = (
        ctx.store.runs.unfinished(switch.project, switch.routine) if team_run.occurrence else []
    )
    if twin := next((run for run in unfinished if occurrence_of(run) == team_run.occurrence), None):
        return None if twin.status is Status.RUNNING else end_run(ctx, twin, taken)
    is_to_come = TRAITS[trigger].on_cadence and switch.next_due and switch.next_due <= due_at
    if is_to_come or team_run.status is Status.SKIPPED:
        return None
    row = Run(
        id=team_run.run,
        project=switch.project,
        routine=switch.routine,
        trigger=trigger,
        occurrence=f"elsewhere {team_run.run}",
        status=taken.status,
        reason=taken.reason,
        due_at=due_at,
        due_count=0,  # a due time has its own row here, such as `missed`
        not_before=due_at,
        finished_at=ctx.now,
        thread=team_run.thread,
    )
    return row if ctx.store.runs.add(row) else None


def _update_row(ctx: Context, row: Run, team_run: TeamRun) -> None:
    runs = ctx.store.runs
    theirs = elsewhere(team_run)
    if not row.ended:  # its supervisor has yet to settle it
        return
    if row.id != team_run.run and not runs.get(team_run.run):
        row = runs.take_id(row, team_run.run)
    summary = _said(theirs)
    was_answered = row.asking and not team_run.asking
    if was_answered or revealed(row.summary) != summary:
        item = Item(team_run.item, team_run.item) if team_run.item else None
        request = replace(row.request, item=item)
        runs.update(row, elsewhere=theirs, summary=summary, asking=team_run.asking, request=request)
    if (team_run.answer and not row.answer) or team_run.cost_usd != row.cost_usd:
        runs.update(
            row,
            answer=team_run.answer,
            cost_usd=team_run.cost_usd,
            cost_estimated=team_run.cost_estimated,
            unread=bool(team_run.answer) and theirs.outcome.reason is None,
        )


def _said(theirs: Elsewhere) -> str:
    outcome = theirs.outcome
    if outcome.status is Status.RUNNING:
        return f"{theirs.member} took it."
    reason = f" ({outcome.reason})" if outcome.reason else ""
    return f"{theirs.member} took it: {outcome.status}{reason}. {outcome.summary}".strip()


def _known(choices: Iterable[Choice], word: str | None) -> Choice | None:
    return next((choice for choice in choices if choice == word), None)
