"""What an executor does with a complete plan."""

from abc import ABC, abstractmethod

from routines_runner.models.holds import Hold
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import Meter
from routines_runner.settings import Settings
from routines_runner.store.context import Context


class Executor(ABC):
    def prepare(self, plan: RunPlan, folder: AttemptFolder) -> None:  # noqa: B027
        """Do what must be done before the attempt can begin. Raises `Stop` if it cannot."""

    @abstractmethod
    def execute(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> RunResult | None:
        """Run the attempt. None says that another process will get its result and finish it."""

    def goes_on_unattended(self, folder: AttemptFolder, settings: Settings) -> bool:
        """Whether the attempt is still under way, although nobody holds its lock."""
        return False

    def has_used_its_number(self, folder: AttemptFolder) -> bool:
        """Whether an attempt that never began counts even so, and the next needs a new number."""
        return False

    def takes_over_hold(self, ctx: Context, plan: RunPlan, hold: Hold | None) -> bool:
        """Deal with the hold that a result calls for, if that is not this machine's to keep."""
        return False
