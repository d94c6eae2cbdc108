"""Stay with runs until they are over, and print their output as it is written."""

import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from threading import Event

from routines_runner.cli.output import fail_if, print_json, quote, say, warn
from routines_runner.errors import command
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.operations import inbox, manual_runs
from routines_runner.store.context import Context
from routines_runner.views.json_views import run_json
from routines_runner.views.logs import LogTail
from routines_runner.views.runs import outcome, waiting_for


class LiveView:
    """Prints the output of runs without the rest of their logs, and how each ends."""

    def __init__(self, ctx: Context, *, silent: bool = False, endings: bool = True) -> None:
        self._ctx = ctx
        self._silent = silent
        self._endings = endings
        self._tails: dict[str, LogTail] = defaultdict(LogTail)
        self._reported: set[str] = set()
        self._said_wait: str | None = None

    def update(self, runs: Sequence[Run]) -> None:
        if all(run.status is Status.QUEUED for run in runs):
            self._explain_wait(waiting_for(self._ctx, runs[0]))
        elif runs[0].status is Status.WAITING:
            self._explain_wait(f"your approval; {command('approve', runs[0].id)} gives it")
        if self._silent:
            return
        for run in runs:
            if run.id not in self._reported:
                self._print(run)

    def _explain_wait(self, cause: str | None) -> None:
        if cause and cause != self._said_wait:
            warn(f"Waiting for {cause.rstrip('.')}.")
            self._said_wait = cause

    def _print(self, run: Run) -> None:
        report = outcome(self._ctx, run)  # first, so that no output can follow it
        tail = self._tails[run.id]
        sys.stdout.write(tail.read_output(run))
        sys.stdout.flush()
        if report is None or not self._endings:
            return
        self._reported.add(run.id)
        if tail.offset:
            say("")
        say(*report.lines)
        if report.result:
            quote(f"Log: {report.result}")


def run_and_show(
    ctx: Context, queue: manual_runs.Queue, *, as_json: bool, lists_items: bool = False
) -> None:
    """Queue a run and show it to its end. Exit 1 if it fails or is cancelled."""
    runs, interrupted = attend_until_over(ctx, queue, LiveView(ctx, silent=as_json).update)
    if as_json:
        shown = [run_json(ctx, run) for run in runs]
        print_json(shown[0] | {"runs": shown} if lists_items else shown[0])
    else:
        for run in runs:
            if not (run.item_id or run.commit):
                inbox.mark_read(ctx, run)
    if interrupted:
        raise KeyboardInterrupt
    fail_if(any(run.status in (Status.FAILED, Status.CANCELLED) for run in runs))


def attend_until_over(
    ctx: Context, queue: manual_runs.Queue, show: Callable[[list[Run]], None]
) -> tuple[list[Run], bool]:
    """Return the runs, and whether Ctrl-C has cancelled them."""
    pressed = Event()
    has_said_so = False

    def show_or_stop(runs: list[Run]) -> None:
        nonlocal has_said_so
        if pressed.is_set() and not has_said_so:
            warn("Stopping it.")
            has_said_so = True
        show(runs)

    # Ctrl-C only sets the event, so that it cannot land between a claim and its launch.
    earlier = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        runs = manual_runs.attended(ctx, queue, show_or_stop, pressed)
    finally:
        signal.signal(signal.SIGINT, earlier)
    return runs, has_said_so
