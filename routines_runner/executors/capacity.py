"""The free slots at one moment, on this machine and on the workers."""

from collections.abc import Sequence
from datetime import datetime

from routines_runner.executors.workers import Slots
from routines_runner.models.fleet import Roster
from routines_runner.models.runs import Run


class Capacity:
    """Each run's executor takes a slot from it, until it is used up."""

    def __init__(
        self, max_parallel: int, roster: Roster, running: Sequence[Run], now: datetime
    ) -> None:
        self.max_parallel = max_parallel
        self.free_in_pool = max_parallel - sum(run.runs_on is None for run in running)
        self.on_workers = Slots(roster, running, now)
        self._has_workers = bool(roster.workers)

    @property
    def is_used_up(self) -> bool:
        """Whether it is certain that no further run can start."""
        return self.free_in_pool <= 0 and not self._has_workers
