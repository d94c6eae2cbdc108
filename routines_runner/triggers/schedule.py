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
from routines_runner.scheduling.queue import enqueue, new_run
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context
from routines_runner.system import clock


def fire_due(ctx: Context) -> None:
    """Queue a run for each of the project's routines that is due, and move its next due time."""
    backlogs = []
    for switch in ctx.store.switches.due(ctx.now, ctx.project.id):
        assert switch.next_due
        routine = read_routine(ctx, switch.routine, Trigger.SCHEDULE)  # not under the write lock
        lifespan = Lifespan.of(routine, switch)
        until = max(lifespan.latest(_time_for(switch, ctx.now)), switch.next_due)
        due = backlog(switch.armed.cadence, switch.next_due, until)
        backlogs.append((switch, lifespan, due))
    if not backlogs:
        return
    with ctx.store.transaction(synced=False):  # the claim syncs it, before anything starts
        for switch, lifespan, due in backlogs:
            if ctx.switch(switch.routine) != switch:  # it has changed since it was read
                continue
            if lifespan.is_over(ctx.now):
                _complete(ctx, switch, lifespan, due)
            else:
                _fire(ctx, switch, due)


def _complete(ctx: Context, switch: Switch, lifespan: Lifespan, due: Backlog) -> None:
    """Switch off a routine that has ended, and account for what was missed of its last days."""
    switch_off(ctx, switch, OffReason.COMPLETED)
    if switch.next_due and not lifespan.is_over(switch.next_due):
        _add_missed(ctx, switch, due.count, _past("until"))


def _fire(ctx: Context, switch: Switch, due: Backlog) -> None:
    """Give the latest due time a run if it is in time, and the others one skipped row."""
    if switch.loop and ctx.now >= switch.loop.expires_at:
        switch_off(ctx, switch, OffReason.COMPLETED)
        return
    cadence = switch.armed.cadence
    next_due = None  # a routine that paces itself gets its next time when this run ends
    if not cadence.pace:
        next_due = cadence.next_after(_time_for(switch, ctx.now))
    ctx.store.switches.update(switch, next_due=next_due)
    if not is_in_time(switch, due.latest, ctx.now):
        _drop_stale_runs(ctx, switch)
        _add_missed(ctx, switch, due.count, _past("catch_up"))
        return
    if due.count > 1:
        _drop_stale_runs(ctx, switch)
        _add_missed(ctx, switch, due.count - 1, "The latest one got a run.")
    run = _scheduled(ctx, switch, due.latest)
    _add(ctx, run, _overlap(ctx, run))


def _add_missed(ctx: Context, switch: Switch, count: int, sequel: str) -> None:
    """Add one skipped row for that many due times, from the one that the switch waited for."""
    assert switch.next_due
    run = replace(_scheduled(ctx, switch, switch.next_due), due_count=count)
    _add(ctx, run, _missed(count, switch.next_due, sequel))


def _scheduled(ctx: Context, switch: Switch, due_at: datetime) -> Run:
    request = Request(only_time=switch.armed.cadence.once is not None)
    return new_run(ctx, switch.routine, Trigger.SCHEDULE, due_at.isoformat(), due_at, request)


def _time_for(switch: Switch, now: datetime) -> datetime:
    """Return the time by which the routine goes. A member on standby lags behind its team."""
    return now - timedelta(seconds=switch.standby)


def is_in_time(switch: Switch, due_at: datetime, now: datetime) -> bool:
    """Whether a due time may still get a run, going by `catch_up`."""
    lateness = _time_for(switch, now) - due_at
    return lateness <= max(timedelta(seconds=switch.armed.catch_up), GRACE)


def is_untouched(run: Run) -> bool:
    """Whether the run has had no attempt and has no item, so that to drop it loses nothing."""
    return not (run.attempts or run.item_id)


def _drop_stale_runs(ctx: Context, switch: Switch) -> None:
    """Skip the runs that were queued before the downtime, and are now past `catch_up`."""
    for run in ctx.store.runs.unfinished(switch.project, switch.routine):
        if run.trigger is not Trigger.SCHEDULE or not is_untouched(run):
            continue
        if not is_in_time(switch, run.due_at, ctx.now):
            end_run(ctx, run, _missed(1, run.due_at, _past("catch_up")))


def _add(ctx: Context, run: Run, outcome: Outcome | None) -> None:
    """Store the run, unless its due time has one, and end it at once if it has an outcome."""
    if outcome is None:
        enqueue(ctx, run)
    elif ctx.store.runs.add(run):
        end_run(ctx, run, outcome)


def _missed(count: int, first: datetime, sequel: str) -> Outcome:
    which = "This due time"
    if count > 1:
        which = f"{count:,} due times from {clock.stamp_to_keep(first)} on"
    cause = "passed while the machine slept or no daemon ran"
    return skipped(Reason.MISSED, f"{which} {cause}. {sequel}")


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
    """Whether a newer due time takes the place of this unfinished run."""
    if run.status is Status.WAITING and run.traits.when_busy is not Busy.WAITS:
        return True
    if not is_untouched(run):
        return False
    if run.traits.on_cadence and run.request.put_off:
        return True
    return run.traits.when_busy is Busy.YIELDS


def _blocks_due_times(run: Run, now: datetime) -> bool:
    return not run.traits.planned or run.not_before <= now


def queue_warmup(ctx: Context, name: str, seconds: float) -> Run:
    """Queue the run that follows `enable`, in place of an earlier one that has not started."""
    due_at = ctx.now + timedelta(seconds=seconds)
    run = new_run(ctx, name, Trigger.WARMUP, new_run_id(), due_at, Request())
    with ctx.store.transaction():
        for other in ctx.store.runs.unfinished(ctx.project.id, name):
            if other.trigger is Trigger.WARMUP and not other.attempts:
                end_run(ctx, other, cancelled(Reason.SUPERSEDED, "It was enabled again."))
        enqueue(ctx, run)
    return run
