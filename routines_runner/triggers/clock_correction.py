"""Bring back what was put off into a false future, while the clock was ahead."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.models.outcomes import Reason, Status, skipped
from routines_runner.models.switch import Switch
from routines_runner.scheduling import retention
from routines_runner.scheduling.decide import GRACE
from routines_runner.scheduling.end import end_run
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import timeline
from routines_runner.triggers.schedule import is_untouched

_NOT_DUE = skipped(Reason.MISSED, "It was queued while the clock was ahead, and is not due yet.")
_OFF_THE_OLD_TIMES = timedelta(milliseconds=1)


def correct(store: Store, settings: Settings, now: datetime) -> None:
    """Correct the due times, the queue and the holds of every project.

    It is safe to call at any time: with a clock that was always right, it changes nothing.
    """
    was_set_back = retention.read_clock(store, now).was_set_back
    for project in store.projects.all():
        ctx = Context.of(store, project, settings, now)
        for switch in store.switches.of_project(project.id):
            if was_set_back:
                _bring_back_queue(ctx, switch.routine)
            # A wait that an agent chose looks right whatever its length, so it needs the evidence.
            is_suspect = was_set_back or not switch.armed.cadence.pace
            if is_suspect and _is_due_too_late(switch, now):
                _bring_back_due_time(ctx, switch.routine)
    if was_set_back:
        _shorten_waits(store, now)
        timeline.note_corrected()


def _bring_back_queue(ctx: Context, routine: str) -> None:
    """Skip or release the runs that wait for a false time, and would block others until then."""
    with ctx.store.transaction():
        for run in ctx.store.runs.unfinished(ctx.project.id, routine):
            if run.status is Status.RUNNING or run.traits.planned:
                continue
            if run.traits.on_cadence and is_untouched(run) and run.due_at > ctx.now + GRACE:
                end_run(ctx, run, _NOT_DUE)
            elif run.not_before > ctx.now:
                ctx.store.runs.update(run, not_before=ctx.now)


def _is_due_too_late(switch: Switch, now: datetime) -> bool:
    cadence = switch.armed.cadence
    if not (switch.enabled and switch.next_due):
        return False
    if _starts_in_the_future(cadence, now):
        return True
    first = cadence.next_after(now)
    return first is not None and first < switch.next_due


def _bring_back_due_time(ctx: Context, routine: str) -> None:
    with ctx.store.transaction():
        switch = ctx.enabled_switch(routine)
        if switch is None or not _is_due_too_late(switch, ctx.now):
            return
        ctx.store.past.free_missed_times(switch.project, routine, ctx.now)
        cadence = switch.armed.cadence
        due = _first_unused(ctx, routine, cadence)
        if due and cadence.every and not cadence.team_seed:
            # An interval is tied to no time of day, so it need not wait out the times it has had.
            afresh = replace(cadence, anchor=ctx.now - _OFF_THE_OLD_TIMES)
            first = afresh.next_after(ctx.now)
            if first and due - first > timedelta(seconds=cadence.every) - _OFF_THE_OLD_TIMES:
                cadence = afresh
                due = first
        armed = replace(switch.armed, cadence=cadence)
        ctx.store.switches.put(replace(switch, armed=armed, next_due=due))


def _starts_in_the_future(cadence: Cadence, now: datetime) -> bool:
    if not cadence.every or cadence.anchor is None:
        return False
    return cadence.anchor > now + GRACE


def _first_unused(ctx: Context, routine: str, cadence: Cadence) -> datetime | None:
    """Return the next due time that had no run while the clock was ahead."""
    used = ctx.store.past.due_times_after(ctx.project.id, routine, ctx.now)
    return next((due for due in cadence.times(ctx.now) if due.isoformat() not in used), None)


def _shorten_waits(store: Store, now: datetime) -> None:
    with store.transaction():
        for hold in store.holds.all():
            if hold.since > now:
                length = hold.until - hold.since
                store.holds.put(replace(hold, since=now, until=now + length))
        store.key_values.set(StateKey.AGENTS_FROM, None)
        store.key_values.set(StateKey.RATE_LIMITED_UNTIL, None)
