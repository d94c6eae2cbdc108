"""Show the `verify` of a merge on the terminal, as it runs."""

from routines_runner.cli.live import LiveView, attend_until_over
from routines_runner.cli.output import say, warn
from routines_runner.models.runs import Run
from routines_runner.operations.accepting import Progress
from routines_runner.operations.manual_runs import Queue
from routines_runner.store.context import Context
from routines_runner.views.report import Line


class OnTheTerminal(Progress):
    def say(self, *lines: Line) -> None:
        say(*lines)

    def attend(self, ctx: Context, queue: Queue) -> Run:
        [run], interrupted = attend_until_over(ctx, queue, LiveView(ctx, endings=False).update)
        if interrupted:
            warn("It was not merged.")
            raise KeyboardInterrupt
        return run
