"""Queue runs for due times and warmups. Every due time gets a row, or a share in one."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.cadence.model import Backlog, backlog
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Outcome, Reason, Status, cancelled, skipped
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.switch import OffReason, Switch
from routines_runner.models.triggers import Busy, Trigger
from routines_runner.scheduling.decide import GRACE
from routines_runner.scheduling.end import end_run, switch_off
from routines_runner.scheduling.queue import new_run
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context
from routines_runner.system import clock


def fire_due(ctx: Context) -> None:
    backlogs = []
    for switch in ctx.store.switches.due(ctx.now, ctx.project.id):
        assert switch.next_due
        routine = read_routine(ctx, switch.routine, Trigger.SCHEDULE)  # not under the write lock
        lifespan = Lifespan.of(routine, switch)
        until = max(lifespan.latest(_time_for(switch, ctx.now)), switch.next_due)
        backlogs.append((switch, lifespan, backlog(switch.armed.cadence, switch.next_due, until)))
    if backlogs:
        with ctx.store.transaction(synced=False):  # the claim syncs it, before anything starts
            for switch, lifespan, due in backlogs:
                if ctx.switch(switch.routine) != switch:
                    continue
                if lifespan.is_over(ctx.now):
                    _complete(ctx, switch, lifespan, due)
                else:
                    _fire(ctx, switch, due)


def _complete(ctx: Context, switch: Switch, lifespan: Lifespan, due: Backlog) -> None:
    """Switch off a routine that has ended, and account for what was missed of its last days."""
    switch_off(ctx, switch, OffReason.COMPLETED)
    if (first := switch.next_due) and not lifespan.is_over(first):
        run = replace(_scheduled(ctx, switch, first), due_count=due.count)
        _add(ctx, run, skipped(Reason.MISSED, _missed(due.count, first, _past("until"))))


def _fire(ctx: Context, switch: Switch, due: Backlog) -> None:
    if switch.loop and ctx.now >= switch.loop.expires_at:
        switch_off(ctx, switch, OffReason.COMPLETED)
        return
    first, cadence = switch.next_due or due.latest, switch.armed.cadence
    # A routine that paces itself gets its next time when this run ends.
    ctx.store.switches.update(
        switch, next_due=None if cadence.pace else cadence.next_after(_time_for(switch, ctx.now))
    )
    in_time = is_in_time(switch, due.latest, ctx.now)
    if missed := due.count - in_time:
        _drop_stale_runs(ctx, switch)
        sequel = "The latest one got a run." if in_time else _past("catch_up")
        run = replace(_scheduled(ctx, switch, first), due_count=missed)
        _add(ctx, run, skipped(Reason.MISSED, _missed(missed, first, sequel)))
    if in_time:
        run = _scheduled(ctx, switch, due.latest)
        _add(ctx, run, _overlap(ctx, run))


def _scheduled(ctx: Context, switch: Switch, due_at: datetime) -> Run:
    request = Request(only_time=switch.armed.cadence.once is not None)
    return new_run(ctx, switch.routine, Trigger.SCHEDULE, due_at.isoformat(), due_at, request)


def _time_for(switch: Switch, now: datetime) -> datetime:
    """A member on standby lives that much behind the rest of the team."""
    return now - timedelta(seconds=switch.standby)


def is_in_time(switch: Switch, due_at: datetime, now: datetime) -> bool:
    return _time_for(switch, now) - due_at <= max(timedelta(seconds=switch.armed.catch_up), GRACE)


def _drop_stale_runs(ctx: Context, switch: Switch) -> None:
    """Skip the runs that were queued before the downtime, and are now past `catch_up`."""
    for run in ctx.store.runs.unfinished(switch.project, switch.routine):
        unstarted = run.trigger is Trigger.SCHEDULE and not (run.attempts or run.item_id)
        if unstarted and not is_in_time(switch, run.due_at, ctx.now):
            end_run(ctx, run, skipped(Reason.MISSED, _missed(1, run.due_at, _past("catch_up"))))


def _add(ctx: Context, run: Run, outcome: Outcome | None) -> None:
    if ctx.store.runs.add(run) and outcome:
        end_run(ctx, run, outcome)


def _missed(count: int, first: datetime, sequel: str) -> str:
    which = "This due time" if count == 1 else f"{count:,} due times from {clock.stamp(first)} on"
    return f"{which} passed while the machine slept or no daemon ran. {sequel}"


def _past(key: str) -> str:
    return f"It is past `{key}`, so nothing ran."


def _overlap(ctx: Context, run: Run) -> Outcome | None:
    """Cancel the runs that this one replaces. Return a skip if the others leave no room."""
    running = 0
    for other in ctx.store.runs.unfinished(run.project, run.routine):
        if _is_replaced(other):
            end_run(ctx, other, cancelled(Reason.SUPERSEDED, "A newer due time took its place."))
        elif other.status is Status.RUNNING:
            running += 1
        elif other.status is Status.QUEUED and _blocks_due_times(other, ctx.now):
            return skipped(Reason.OVERLAP, f"Run {other.id} was still queued.")
    if running >= run.concurrency:
        return skipped(Reason.OVERLAP, f"It was still running (`concurrency: {run.concurrency}`).")
    return None


def _is_replaced(run: Run) -> bool:
    gives_way = run.traits.when_busy is Busy.YIELDS or (
        run.traits.on_cadence and run.request.put_off
    )
    yields = bool(gives_way) and not (run.attempts or run.item_id)
    return yields or (run.traits.when_busy is not Busy.WAITS and run.status is Status.WAITING)


def _blocks_due_times(run: Run, now: datetime) -> bool:
    return not run.traits.planned or run.not_before <= now


def queue_warmup(ctx: Context, name: str, seconds: float) -> Run:
    due_at = ctx.now + timedelta(seconds=seconds)
    run = new_run(ctx, name, Trigger.WARMUP, new_run_id(), due_at, Request())
    with ctx.store.transaction():
        for other in ctx.store.runs.unfinished(ctx.project.id, name):
            if other.trigger is Trigger.WARMUP and not other.attempts:
                end_run(ctx, other, cancelled(Reason.SUPERSEDED, "It was enabled again."))
        ctx.store.runs.add(run)
    return run
