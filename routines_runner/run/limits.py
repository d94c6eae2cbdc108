"""Count what an attempt uses, and stop its process at a limit, on request, or once it is done."""

import time
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.engines.prices import priced
from routines_runner.engines.reader import Reader
from routines_runner.models.outcomes import Outcome, Reason, Status, failed
from routines_runner.models.plan import RunResult, Stop, Usage
from routines_runner.models.routine import Routine
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.process import Watch

_COUNT_SECONDS = 0.25
GRACE_SECONDS = 5  # for an agent that has given its result to exit
LINGERED = Outcome(Status.SUCCEEDED, None, "It gave its result but did not exit, and was ended.")


def with_cost(result: RunResult, folder: AttemptFolder) -> RunResult:
    """The result with its tokens priced. One that was cut short gets the last count of them."""
    usage = result.usage if result.usage != Usage() else folder.usage.read()
    return replace(result, usage=priced(usage or Usage()))


class Limits:
    def __init__(self, routine: Routine, folder: AttemptFolder) -> None:
        self.routine, self.folder = routine, folder
        self.deadline = time.monotonic() + routine.timeout  # which stands still in sleep
        self._noted, self._count_at = Usage(), 0.0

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
            self._note_usage(reader)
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

    def _note_usage(self, reader: Reader) -> None:
        """Have the reader count its tokens, and keep the count where it outlasts a crash."""
        if time.monotonic() < self._count_at:
            return
        reader.read_session()
        if reader.usage != self._noted:
            with suppress(OSError):
                self.folder.usage.write(reader.usage)
        self._noted, self._count_at = reader.usage, time.monotonic() + _COUNT_SECONDS
