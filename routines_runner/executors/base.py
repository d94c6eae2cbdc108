"""What an executor decides, in the order in which a run comes to it."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import ClassVar

from routines_runner.executors.capacity import Capacity
from routines_runner.models.decisions import Wait
from routines_runner.models.fleet import Roster
from routines_runner.models.holds import Hold
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Run
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.gates import Environment
from routines_runner.run.meter import Meter
from routines_runner.run.variables import run_environment
from routines_runner.settings import Settings
from routines_runner.store.context import Context


class Executor(ABC):
    runs_engines_here: ClassVar[bool]  # and so with this machine's logins and its network

    # Before a person's run is queued.

    def check_settings(self, settings: Settings) -> None:  # noqa: B027
        """Raise if this machine is not set up for it."""

    def needs_the_daemon(self, settings: Settings) -> bool:
        """Whether its runs start and stop only while the daemon is running."""
        return False

    # At the claim.

    @abstractmethod
    def hold_subjects(self, run: Run) -> list[str]:
        """Return the subjects of this machine's holds that keep the run back."""

    def why_unavailable(self, run: Run, roster: Roster, now: datetime) -> str | None:
        """Say what keeps the run from its engine and model, other than a hold on this machine."""
        return None

    @abstractmethod
    def take_slot(self, run: Run, capacity: Capacity) -> Wait | None:
        """Take a slot for the run. If there is none, return what it has to wait for."""

    def worker_for(self, run: Run, capacity: Capacity) -> str | None:
        """Return the name of the worker that takes a run which may start. None is this machine."""
        return None

    # Before the attempt.

    def gate_environment(self, plan: RunPlan) -> Environment:
        """Return the environment of `gate` and `for_each`, which always run on this machine."""
        return run_environment(plan)

    def prepare(self, plan: RunPlan, folder: AttemptFolder) -> None:  # noqa: B027
        """Do what must be done before the attempt can begin. Raises `Stop` if it cannot."""

    @abstractmethod
    def execute(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> RunResult | None:
        """Run the attempt. None says that another process will get its result and finish it."""

    # After the attempt, or after its supervisor.

    def goes_on_unattended(self, folder: AttemptFolder, settings: Settings) -> bool:
        """Whether the attempt is still under way, although nobody holds its lock."""
        return False

    def has_used_its_number(self, folder: AttemptFolder) -> bool:
        """Whether an attempt that never began counts even so, and the next needs a new number."""
        return False

    def check_session(self, run: Run) -> None:  # noqa: B027
        """Raise if the run's agent session cannot be opened on this machine."""

    def takes_over_hold(self, ctx: Context, plan: RunPlan, run: Run, hold: Hold | None) -> bool:
        """Deal with the hold that a result calls for, if that is not this machine's to keep."""
        return False
