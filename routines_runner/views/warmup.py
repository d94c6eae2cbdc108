"""Say whether a warmup that was queued will really run."""

from routines_runner.cadence.durations import format_duration
from routines_runner.models.decisions import End, NeedsApproval
from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.scheduling.overview import Overviews, State
from routines_runner.store.context import Context


def describe_warmup(ctx: Context, run: Run, how_to_follow: str = "") -> str:
    """Say when it starts, or why not. `how_to_follow` ends the sentence about one that starts."""
    overview = Overviews(ctx).one(run.routine)
    for obstacle in overview.obstacles:
        if isinstance(obstacle, End) and obstacle.reason is Reason.PAUSED:
            return f"No run starts for now. {obstacle.outcome.summary}"
    if overview.state is not State.ON:
        return f"No run starts while it is {overview.state} ({overview.reason})."
    if overview.skip:
        return f"No run starts. {overview.skip.outcome.summary}"
    switch = overview.switch
    if switch and switch.next_due and switch.next_due <= run.due_at:
        return "It is due so soon that its first run takes the warmup's place."
    when = _how_soon((run.due_at - ctx.now).total_seconds())
    if NeedsApproval() in overview.obstacles:
        return f"A real run asks for your approval {when}."
    condition = ", if it finds work" if overview.is_gated else ""
    return f"A real run starts {when}{condition}{how_to_follow}."


def _how_soon(seconds: float) -> str:
    if seconds < 1:
        return "now"
    if 50 < seconds <= 60:  # the usual delay, less the time that `enable` took
        return "in a minute"
    return f"in {format_duration(round(seconds))}"
