"""Stopping all automatic runs, and starting them again."""

from datetime import datetime

from routines_runner.models.records import Hold
from routines_runner.operations.authority import require_a_person
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark


def pause(store: Store) -> None:
    store.marks.set(Mark.PAUSED, True)


def resume(store: Store, now: datetime) -> tuple[bool, list[Hold]]:
    """Whether there was a pause, and the holds that this lifted."""
    require_a_person(store, "resume automatic runs")
    with store.transaction():
        paused, holds = store.marks.get(Mark.PAUSED, bool), store.holds.active(now)
        store.marks.set(Mark.PAUSED, None)
        for hold in store.holds.all():
            store.holds.remove(hold)
    return bool(paused), list(holds.values())
