"""The keys of actions that are done or declined. An open one is a message in the outbox."""

from datetime import datetime

from routines_runner.models.errands import ClosedKey
from routines_runner.store.table import Table


class ClosedKeys(Table[ClosedKey]):
    name = "closed_keys"
    key = ("project", "routine", "label")
    model = ClosedKey

    def of_routine(self, project: str, routine: str) -> list[ClosedKey]:
        return self._where("project = ? AND routine = ? ORDER BY at, rowid", project, routine)

    def newest(self, project: str, routine: str, limit: int) -> list[ClosedKey]:
        condition = "project = ? AND routine = ? ORDER BY at DESC, rowid DESC LIMIT ?"
        return self._where(condition, project, routine, limit)

    def verdicts(self, project: str, since: datetime) -> list[ClosedKey]:
        return self._where("project = ? AND is_a_verdict AND at >= ?", project, since)
