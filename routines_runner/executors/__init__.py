"""Where an attempt runs: on this machine, or on a worker of the fleet."""

from routines_runner.executors.base import Executor
from routines_runner.executors.fleet import FleetExecutor
from routines_runner.executors.local import LocalExecutor
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run


def executor_of(work: Run | Routine) -> Executor:
    if work.runs_on:
        return FleetExecutor()
    return LocalExecutor()
