from routines_runner.models.plan import RunResult
from routines_runner.models.runs import Outcome, Reason, failed


class Stop(Exception):
    """Ends an attempt early, with this result."""

    def __init__(self, outcome: Outcome, diagnostics: str | None = None) -> None:
        super().__init__(outcome.summary)
        self.result = RunResult(outcome=outcome, diagnostics=diagnostics)


def setup_failed(message: str) -> Stop:
    return Stop(failed(Reason.SETUP, message))
