"""Run an attempt in the supervisor's own process."""

from routines_runner.executors.base import Executor
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.run import attempt
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import Meter


class LocalExecutor(Executor):
    def execute(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> RunResult:
        return attempt.execute(plan, folder, meter)
