"""Tell a failure of the machine from a failure of the routine."""

from msgspec.structs import replace

from routines_runner.models.outcomes import BLAMELESS, Reason, Status, failed
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.system import machine


def blame_machine(plan: RunPlan, result: RunResult) -> RunResult:
    """Return the result, with the reason `machine` if that is why it failed."""
    outcome = result.outcome
    if outcome.status is not Status.FAILED or outcome.reason in BLAMELESS:
        return result
    if fault := machine.fault(plan.project.root):
        said = "" if fault in outcome.summary else f" It said: {outcome.summary}"
        summary = f"The machine has a fault: {fault}.{said}"
    # Removing a half-made worktree frees the room again. Later steps may mean another disk.
    elif outcome.reason is Reason.SETUP and machine.NO_ROOM.search(
        f"{outcome.summary} {result.diagnostics}"
    ):
        summary = f"A disk has too little room for it; make more. It said: {outcome.summary}"
    else:
        return result
    return replace(result, outcome=failed(Reason.MACHINE, summary))
