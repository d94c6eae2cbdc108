"""The state of each `for_each` item."""

from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.store.table import Table


class Items(Table[ItemRecord]):
    name = "items"
    key = ("project", "routine", "item")
    model = ItemRecord

    def update(self, item: ItemRecord, state: ItemState, failures: int) -> ItemRecord:
        return self._update(item, {"state": state, "failures": failures})

    def of_routine(self, project: str, routine: str) -> list[ItemRecord]:
        return self._where("project = ? AND routine = ? ORDER BY rowid", project, routine)
