"""Tell a failure of the machine from a failure of the routine."""

from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.models.outcomes import BLAMELESS, Reason, Status, failed
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.system import machine

_SHORTEST_SLEEP = 10  # seconds


def blame_machine(plan: RunPlan, result: RunResult) -> RunResult:
    """Return the result, with the reason `machine` if that is why it failed."""
    outcome = result.outcome
    if outcome.status is not Status.FAILED or outcome.reason in BLAMELESS:
        return result
    if fault := machine.fault(plan.project.root):
        summary = f"The machine has a fault: {fault}."
        if fault not in outcome.summary:
            summary += f" It said: {outcome.summary}"
    elif _setup_ran_out_of_room(result):
        summary = f"A disk has too little room for it; make more. It said: {outcome.summary}"
    else:
        return result
    return replace(result, outcome=failed(Reason.MACHINE, summary))


def blame_sleep(result: RunResult, seconds_asleep: float) -> RunResult:
    """Excuse a failure if the machine slept during the attempt, which breaks its connections."""
    if result.outcome.status is not Status.FAILED or seconds_asleep < _SHORTEST_SLEEP:
        return result
    remark = f"the machine slept for {format_duration(round(seconds_asleep))} during this attempt"
    return replace(result, slept=True).with_warning(remark)


def _setup_ran_out_of_room(result: RunResult) -> bool:
    """Whether it says so. The disk cannot tell, as removing a half-made worktree frees the room.

    A later step that says so may mean another disk.
    """
    if result.outcome.reason is not Reason.SETUP:
        return False
    return bool(machine.NO_ROOM.search(f"{result.outcome.summary} {result.diagnostics}"))
