"""End a run: write its footer, tell people, fire `after`, and update its switch."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.durations import parse_duration
from routines_runner.kinds import items, kind_of
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Outcome, Reason, Status, cancelled, skipped
from routines_runner.models.plan import RunResult
from routines_runner.models.routine import Ending, Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason, Switch
from routines_runner.run import log
from routines_runner.scheduling import lifecycle, lifespan
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context
from routines_runner.triggers import after

STRIKES = 3


class LastAttempt(Struct, frozen=True):
    routine: Routine
    result: RunResult


def end_run(ctx: Context, run: Run, outcome: Outcome, last: LastAttempt | None = None) -> Run:
    """End the run with that outcome. Call it in a transaction that has found the run unfinished."""
    run = lifecycle.move(
        ctx,
        run,
        outcome.status,
        reason=outcome.reason,
        summary=outcome.summary,
        finished_at=ctx.now,
        cancelling=False,
        unread=False,
    )
    log.append_footer(run)
    kind = kind_of(run)
    run = kind.tell_people(ctx, run, last.routine if last else None)
    if last and run.succeeded and last.result.requests:
        run = kind.take_requests(ctx, run, last.routine, last.result.requests)
    if kind.leaves_all_as_it_was(run):
        return run
    for needless in kind.takes_over_from(ctx, run):
        end_run(ctx, needless, cancelled(Reason.SUPERSEDED, f"A reply, run {run.id}, took over."))
    run = kind.release(ctx, run)
    if kind.is_the_routines_news(ctx, run):
        _queue_followers(ctx, run, last)
        _count_strikes(ctx, run)
    if run.traits.automatic:
        _schedule_next(ctx, run, last)
        _count_towards_lifespan(ctx, run, last)
    return run


def complete_if_over(ctx: Context, routine: Routine) -> bool:
    """Switch the routine off if `until` or `max_runs` has ended it. Call it in a transaction."""
    if not (routine.until or routine.max_runs):
        return False
    switch = ctx.enabled_switch(routine.name)
    if switch is None or not lifespan.has_nothing_to_come(ctx, switch, routine):
        return False
    switch_off(ctx, switch, OffReason.COMPLETED)
    return True


def switch_off(ctx: Context, switch: Switch, reason: OffReason) -> list[Run]:
    """Switch the routine off, and return the queued runs that this cancels."""
    ctx.store.switches.update(switch, enabled=False, reason=reason, next_due=None)
    outcome = cancelled(Reason.DISABLED, f"The routine was switched off ({reason}).")
    return [
        end_run(ctx, run, outcome)
        for run in ctx.store.runs.unfinished(switch.project, switch.routine)
        if run.traits.automatic and run.status is not Status.RUNNING
    ]


def _queue_followers(ctx: Context, run: Run, last: LastAttempt | None) -> None:
    if not run.has_a_result or run.asking:
        return
    work = last.result.work if last else None
    superseded = skipped(Reason.SUPERSEDED, f"A reply, run {run.id}, replaced what it followed.")
    for follower in after.queue_followers(ctx, run, Ending(run.status), work):
        end_run(ctx, follower, superseded)


def _count_strikes(ctx: Context, run: Run) -> None:
    switch = ctx.enabled_switch(run.routine)
    if switch is None:
        return
    if run.succeeded or run.made_progress:
        if switch.strikes:
            ctx.store.switches.update(switch, strikes=0)
        return
    if not (run.is_to_blame and run.traits.strikes) or items.counts_against_item(ctx, run):
        return
    switch = ctx.store.switches.update(switch, strikes=switch.strikes + 1)
    if switch.strikes < STRIKES:
        return
    switch_off(ctx, switch, OffReason.TOO_MANY_FAILURES)
    body = (
        f"It failed {STRIKES} times in a row, last with: {run.summary_and_warnings}\n"
        f"Fix that, then run {switch.enable_again()}."
    )
    outbox.alert(ctx, run, f"off {run.id}", f"{run.routine} switched itself off", body)
    after.queue_followers(ctx, run, Ending.DISABLED, None)


def _count_towards_lifespan(ctx: Context, run: Run, last: LastAttempt | None) -> None:
    if not lifespan.may_matter(run, last.routine if last else None):
        return
    routine = read_routine(ctx, run.routine, run.trigger)  # as it is now, after any `enable`
    if isinstance(routine, Routine):
        lifespan.count(ctx, run, routine)
        complete_if_over(ctx, routine)


def _schedule_next(ctx: Context, run: Run, last: LastAttempt | None) -> None:
    """Decide what comes next for a routine that paces itself, loops, or runs only once."""
    switch = ctx.enabled_switch(run.routine)
    if switch is None:
        return
    cadence = switch.armed.cadence
    if not (cadence.pace or cadence.once or switch.loop):
        return
    if switch.loop and run.session_id:
        loop = replace(switch.loop, session_id=run.session_id)
        switch = ctx.store.switches.update(switch, loop=loop)
    wish = last.result.next_wish if last else None
    is_idle = _has_no_due_time(ctx, switch)
    moves_next = bool(wish and switch.next_due)
    if cadence.pace and (is_idle or moves_next):
        switch = ctx.store.switches.update(switch, next_due=cadence.paced(ctx.now, _seconds(wish)))
    is_done = wish == "stop"
    if cadence.once:
        is_done = is_idle and not switch.armed.events
    if is_done or _loop_is_over(ctx, switch):
        switch_off(ctx, switch, OffReason.COMPLETED)


def _has_no_due_time(ctx: Context, switch: Switch) -> bool:
    if switch.next_due:
        return False
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    return not any(run.traits.on_cadence for run in unfinished)


def _loop_is_over(ctx: Context, switch: Switch) -> bool:
    loop = switch.loop
    if loop is None:
        return False
    if switch.next_due and switch.next_due >= loop.expires_at:
        return True
    if not loop.max_runs or switch.armed.cadence.once:
        return False
    return ctx.store.runs.count_started(switch.project, switch.routine) >= loop.max_runs


def _seconds(wish: str | None) -> float | None:
    if wish is None:
        return None
    with suppress(ValueError):
        return parse_duration(wish)
    return None
