"""Hold an agent routine whose events come too fast, and release it. `decide` says when."""

from routines_runner.messages import outbox
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.scheduling import lifecycle
from routines_runner.store.context import Context


def trip(ctx: Context, switch: Switch, run: Run) -> None:
    """Make the routine's runs wait for approval from now on, and say so once."""
    if switch.runaway:
        return
    switch = ctx.store.switches.update(switch, runaway=True)
    title = f"{run.routine} is held, as it fires too often"
    outbox.alert(ctx, run, f"runaway {run.id}", title, str(switch.about_runaway()))


def release(ctx: Context, switch: Switch) -> None:
    """Queue the runs that waited. One that needs approval anyway goes back at its claim."""
    for run in ctx.store.runs.unfinished(switch.project, switch.routine):
        if run.status is Status.WAITING:
            lifecycle.move(ctx, run, Status.QUEUED)
