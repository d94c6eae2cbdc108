"""Run an attempt in the supervisor's own process."""

from routines_runner.executors.base import Executor
from routines_runner.executors.capacity import Capacity
from routines_runner.models.decisions import Wait
from routines_runner.models.holds import subjects_of
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Run
from routines_runner.run import attempt
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import Meter


class LocalExecutor(Executor):
    runs_engines_here = True

    def hold_subjects(self, run: Run) -> list[str]:
        return subjects_of(run)

    def take_slot(self, run: Run, capacity: Capacity) -> Wait | None:
        if capacity.free_in_pool <= 0:
            return Wait(f"a slot in the pool (`max_parallel = {capacity.max_parallel}`)")
        capacity.free_in_pool -= 1
        return None

    def execute(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> RunResult:
        return attempt.execute(plan, folder, meter)
