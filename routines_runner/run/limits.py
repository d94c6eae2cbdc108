"""When to stop an attempt's process: at its timeout, in silence, on request, or once it is done."""

import time

from routines_runner.cadence.durations import format_duration
from routines_runner.engines.reader import Reader
from routines_runner.models.plan import Stop
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Outcome, Reason, Status, failed
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.process import Watch

GRACE_SECONDS = 5  # for an agent that has given its result to exit
LINGERED = Outcome(Status.SUCCEEDED, None, "It gave its result but did not exit, and was ended.")


class Limits:
    def __init__(self, routine: Routine, folder: AttemptFolder) -> None:
        self.routine, self.folder = routine, folder
        self.deadline = time.monotonic() + routine.timeout  # which stands still in sleep

    def overrun(self) -> Outcome | None:
        if time.monotonic() > self.deadline:
            limit = format_duration(self.routine.timeout)
            return failed(
                Reason.TIMEOUT, f"Stopped after {limit}; raise `timeout` if it needs more."
            )
        return self.folder.interruption()

    def enforce(self) -> None:
        if outcome := self.overrun():
            raise Stop(outcome)

    def watching(self, reader: Reader) -> Watch:
        patience, working_at = self.routine.idle_timeout, time.monotonic()

        def watch(silence: float) -> Outcome | None:
            nonlocal working_at
            if reader.fatal:
                return failed(reader.fatal.reason, reader.fatal.message)
            if reader.finished:
                over = time.monotonic() > min(working_at + GRACE_SECONDS, self.deadline)
                return LINGERED if over else self.folder.interruption()
            working_at = time.monotonic()
            if patience and silence > patience:
                limit = format_duration(patience)
                return failed(
                    Reason.STALLED, f"Stopped after {limit} with no output (`idle_timeout`)."
                )
            return self.overrun()

        return watch
