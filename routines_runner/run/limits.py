"""Count what an attempt uses, and stop its process at a limit, on request, or once it is done."""

import time
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.engines.prices import load_prices, priced
from routines_runner.engines.reader import Reader
from routines_runner.models.outcomes import Outcome, Reason, Status, failed
from routines_runner.models.plan import RunPlan, RunResult, Stop, Usage
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import Meter
from routines_runner.run.process import Watch
from routines_runner.system import clock

_COUNT_SECONDS = 0.05
_LAST_WORD_SECONDS = 5  # for an agent that is out of budget to turn its answer into a result
GRACE_SECONDS = 5  # for an agent that has given its result to exit
LINGERED = Outcome(Status.SUCCEEDED, None, "It gave its result but did not exit, and was ended.")


def with_cost(result: RunResult, folder: AttemptFolder) -> RunResult:
    """Return the result with its tokens priced.

    One that was cut short gets the last count of them.
    """
    usage = result.usage
    if usage == Usage():
        usage = folder.usage.read() or usage
    return replace(result, usage=priced(usage))


class Limits:
    def __init__(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> None:
        self.routine = plan.routine
        self.folder = folder
        self.deadline = time.monotonic() + plan.routine.timeout  # which stands still in sleep
        self._meter = meter
        self._has_allowance = plan.allowance is not None
        self._noted = Usage()
        self.used_before = Usage()  # by an earlier start of the engine in this attempt
        self._count_at = 0.0
        self._out_of_budget: Outcome | None = None
        self._within_budget_at = time.monotonic()

    def overrun(self) -> Outcome | None:
        """Return the attempt's outcome if its time is up, or it was told to stop."""
        if time.monotonic() > self.deadline:
            limit = format_duration(self.routine.timeout)
            return failed(
                Reason.TIMEOUT, f"Stopped after {limit}; raise `timeout` if it needs more."
            )
        return self.folder.interruption()

    def enforce(self) -> None:
        if outcome := self.overrun():
            raise Stop(outcome)

    def check_budget(self) -> None:
        """Raise `Stop` if other runs have spent the budget since this one started."""
        if self._has_allowance:
            load_prices()  # or the agent would go on unwatched while its first response is priced
        self.note_usage(self._noted)
        if self._out_of_budget:
            raise Stop(self._out_of_budget)

    def note_usage(self, usage: Usage) -> None:
        """Report the count to the meter, and keep it where it outlasts a crash."""
        if self.routine.is_agent:
            self._out_of_budget = self._meter.report(usage, clock.now())
        if self._out_of_budget is None:
            self._within_budget_at = time.monotonic()
        if usage != self._noted:
            with suppress(OSError):
                self.folder.usage.write(usage)
        self._noted = usage

    def watching(self, reader: Reader) -> Watch:
        """Return the check that is made between reads of the engine's output."""
        patience = self.routine.idle_timeout
        working_at = time.monotonic()

        def watch(silence: float) -> Outcome | None:
            nonlocal working_at
            self._count(reader)
            if reader.fatal:
                return failed(reader.fatal.reason, reader.fatal.message)
            if reader.finished:
                over = time.monotonic() > min(working_at + GRACE_SECONDS, self.deadline)
                return LINGERED if over else self.folder.interruption()
            working_at = time.monotonic()
            if self._out_of_budget and not self._may_conclude(reader):
                return self._out_of_budget
            if patience and silence > patience:
                limit = format_duration(patience)
                return failed(
                    Reason.STALLED, f"Stopped after {limit} with no output (`idle_timeout`)."
                )
            return self.overrun()

        return watch

    def _count(self, reader: Reader) -> None:
        if (
            reader.usage.after(self.used_before) == self._noted
            and time.monotonic() < self._count_at
        ):
            return
        reader.read_session()
        self.note_usage(reader.usage.after(self.used_before))
        self._count_at = time.monotonic() + _COUNT_SECONDS

    def _may_conclude(self, reader: Reader) -> bool:
        """Whether an agent that is out of budget may finish its answer.

        An answer that has been paid for is worth a short wait. A tool call ends the wait.
        """
        return (
            reader.is_answering and time.monotonic() < self._within_budget_at + _LAST_WORD_SECONDS
        )
