"""Hold an agent routine whose events come too fast, whatever it is that sends them."""

from datetime import timedelta

from routines_runner.messages import outbox
from routines_runner.models.outcomes import Status
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.scheduling import lifecycle
from routines_runner.store.context import Context

_HOUR = timedelta(hours=1)
_LONGEST_WAIT = timedelta(days=1)  # in the queue; it keeps the search short


def holds(ctx: Context, run: Run, routine: Routine) -> bool:
    """Whether a run that is about to start must wait for a person. Trips the breaker if need be."""
    switch = ctx.switch_of(run)
    if switch is None or run.request.approved:
        return False
    if not switch.runaway and routine.is_agent and _is_one_too_many(ctx, switch, run):
        switch = ctx.store.switches.update(switch, runaway=True)
        title = f"{run.routine} is held, as it fires too often"
        outbox.alert(ctx, run, f"runaway {run.id}", title, switch.describe_runaway())
    return switch.runaway


def release(ctx: Context, switch: Switch) -> None:
    """Queue the runs that waited. One that needs approval anyway goes back at its claim."""
    for run in ctx.store.runs.unfinished(switch.project, switch.routine):
        if run.status is Status.WAITING:
            lifecycle.move(ctx, run, Status.QUEUED)


def _is_one_too_many(ctx: Context, switch: Switch, run: Run) -> bool:
    """Retries and further items belong to an event that was counted already."""
    if not run.kind.is_event or run.attempts or run.request.screened:
        return False
    fired = max(ctx.now - _LONGEST_WAIT, switch.enabled_at)
    started = ctx.store.activity.events_started(run.project, run.routine, fired, ctx.now - _HOUR)
    return started >= ctx.settings.max_events_per_hour
