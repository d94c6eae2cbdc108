"""End a run: write its footer, release its item, post messages, count strikes, fire `after`."""

import re
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.durations import parse_duration
from routines_runner.messages import outbox
from routines_runner.models import threads
from routines_runner.models.outcomes import Outcome, Reason, Status, cancelled
from routines_runner.models.plan import RunResult
from routines_runner.models.routine import Ending, Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason, Switch
from routines_runner.run import log
from routines_runner.scheduling import items, lifecycle, lifespan
from routines_runner.scheduling.admit import read_routine
from routines_runner.scheduling.questions import update_questions
from routines_runner.store.context import Context
from routines_runner.triggers import after

STRIKES = 3
_ASIDE = re.compile(r"[(,;:–—-]|\.\s")


class Attempt(Struct, frozen=True):
    routine: Routine
    result: RunResult


def end_run(ctx: Context, run: Run, outcome: Outcome, last: Attempt | None = None) -> Run:
    """Call it in a transaction that has found the run unfinished."""
    has_news = outcome.status in (Status.SUCCEEDED, Status.FAILED)
    is_quiet = outcome.reason is Reason.QUIET and not run.checkout_changes
    run = lifecycle.move(
        ctx,
        run,
        outcome.status,
        reason=outcome.reason,
        summary=outcome.summary,
        finished_at=ctx.now,
        cancelling=False,
        unread=run.kind.is_real and has_news and not is_quiet,
    )
    log.append_footer(run)
    if not run.kind.is_real:
        return run
    outbox.announce(ctx, run, last.routine if last else None)
    if run.reason is Reason.EXPLAINED:
        return run
    run = update_questions(ctx, run)
    items.release(ctx, run)
    if _is_more_than_talk(ctx, run):
        if has_news and not run.asking:
            work = last.result.work if last else None
            after.queue_followers(ctx, run, Ending(run.status), work)
        if switch := ctx.enabled_switch(run.routine):
            _count_strikes(ctx, switch, run)
    if run.kind.automatic and (switch := ctx.enabled_switch(run.routine)):
        _schedule_next(
            ctx, switch, run, _without_remarks(last.result.next_wish or "") if last else ""
        )
    if run.kind.automatic and lifespan.may_matter(run, last.routine if last else None):
        routine = read_routine(ctx, run.routine, run.trigger)  # as it is now, after any `enable`
        if isinstance(routine, Routine):
            lifespan.count(ctx, run, routine)
            complete_if_over(ctx, routine)
    return run


def _is_more_than_talk(ctx: Context, run: Run) -> bool:
    """Whether its ending is the routine's news, and not only that of the person who replied."""
    if run.thread is None or (run.kind.automatic and not run.succeeded):
        return True
    if not threads.is_done(run):
        return False
    return bool(run.commit) or threads.does_the_job(run, ctx.store.runs.thread(run))


def complete_if_over(ctx: Context, routine: Routine) -> bool:
    """Switch the routine off if `until` or `max_runs` has ended it. Call it in a transaction."""
    switch = ctx.enabled_switch(routine.name) if routine.until or routine.max_runs else None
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
        if run.kind.automatic and run.status is not Status.RUNNING
    ]


def _count_strikes(ctx: Context, switch: Switch, run: Run) -> None:
    if run.status is Status.SUCCEEDED and switch.strikes:
        ctx.store.switches.update(switch, strikes=0)
    elif run.is_to_blame and run.kind.strikes and not items.counts_against_item(ctx, run):
        switch = ctx.store.switches.update(switch, strikes=switch.strikes + 1)
        if switch.strikes >= STRIKES:
            switch_off(ctx, switch, OffReason.TOO_MANY_FAILURES)
            body = (
                f"It failed {STRIKES} times in a row, last with: {run.summary}\n"
                f"Fix that, then run {switch.enable_again()}."
            )
            outbox.alert(ctx, run, f"off {run.id}", f"{run.routine} switched itself off", body)
            after.queue_followers(ctx, run, Ending.DISABLED, None)


def _schedule_next(ctx: Context, switch: Switch, run: Run, wish: str) -> None:
    """Decide what comes next for a routine that paces itself, loops, or runs only once."""
    cadence, loop = switch.armed.cadence, switch.loop
    if not (cadence.pace or cadence.once or loop):
        return
    if loop and run.session_id:
        loop = replace(loop, session_id=run.session_id)
        switch = ctx.store.switches.update(switch, loop=loop)
    unfinished = ctx.store.runs.unfinished(run.project, run.routine)
    idle = switch.next_due is None and all(not r.kind.on_cadence for r in unfinished)
    if cadence.once:
        done = idle and not switch.armed.events
    else:
        runs = ctx.store.runs.count_started(run.project, run.routine)
        done = wish == "stop" or bool(loop and loop.max_runs and runs >= loop.max_runs)
    if cadence.pace and (idle or (wish and switch.next_due)):
        switch = ctx.store.switches.update(switch, next_due=cadence.paced(ctx.now, _seconds(wish)))
    if done or (loop and switch.next_due and switch.next_due >= loop.expires_at):
        switch_off(ctx, switch, OffReason.COMPLETED)


def _without_remarks(wish: str) -> str:
    """Strip the words that an agent puts around a wait, as in `in 5m (the build is slow)`."""
    return _ASIDE.split(wish.removeprefix("in "))[0].strip("*_` ")


def _seconds(wish: str) -> float | None:
    with suppress(ValueError):
        return parse_duration(wish)
    return None
