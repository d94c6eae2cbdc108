"""Say whether a warmup that was queued will really run."""

from routines_runner.cadence.durations import format_duration
from routines_runner.models.routine import Approval
from routines_runner.models.runs import Run
from routines_runner.reports.overview import Overviews, State, describe_pause
from routines_runner.scheduling.admit import over_budget
from routines_runner.store.context import Context


def describe_warmup(ctx: Context, run: Run, how_to_follow: str = "") -> str:
    overview = Overviews(ctx).one(run.routine)
    routine, due = overview.routine, overview.switch and overview.switch.next_due
    if pause := describe_pause(ctx.store):
        return f"No run starts for now. {pause}"
    if routine is None or overview.state is not State.ON:
        return f"No run starts while it is {overview.state} ({overview.reason})."
    if spent := over_budget(ctx, routine):
        return f"No run starts. {spent.summary}"
    if due and due <= run.due_at:
        return "It is due so soon that its first run takes the warmup's place."
    when = _how_soon((run.due_at - ctx.now).total_seconds())
    if routine.approval is Approval.REQUIRED:
        return f"A real run asks for your approval {when}."
    condition = ", if it finds work" if overview.is_gated else ""
    return f"A real run starts {when}{condition}{how_to_follow}."


def _how_soon(seconds: float) -> str:
    if seconds < 1:
        return "now"
    if 50 < seconds <= 60:  # the usual delay, less the time that `enable` took
        return "in a minute"
    return f"in {format_duration(round(seconds))}"
