"""What each proposal's remote is still owed."""

from typing import TypedDict, Unpack

from routines_runner.models.backoff import Backoff
from routines_runner.models.records import Debt
from routines_runner.store.table import Table


class DebtChanges(TypedDict, total=False):
    backoff: Backoff
    may_have_arrived: bool
    error: str
    unread: bool
    warnings: tuple[str, ...]


class Debts(Table[Debt]):
    name = "debts"
    key = ("proposal",)
    model = Debt

    def update(self, debt: Debt, **changes: Unpack[DebtChanges]) -> Debt:
        return self._update(debt, changes)

    def any(self) -> bool:
        return self._first("true") is not None

    def oldest_first(self) -> list[Debt]:
        return self._where("true ORDER BY rowid")

    def of_routine(self, project: str, routine: str) -> list[Debt]:
        return self._where("project = ? AND routine = ? ORDER BY rowid", project, routine)

    def unread(self, project: str) -> list[Debt]:
        return self._where("project = ? AND unread ORDER BY rowid", project)

    def mark_read(self, project: str) -> int:
        return self.database.execute(
            "UPDATE debts SET unread = 0 WHERE project = ? AND unread", project
        )

    def clear(self, proposal: str) -> None:
        self.database.execute("DELETE FROM debts WHERE proposal = ?", proposal)
