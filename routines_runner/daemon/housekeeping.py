"""The hourly tidy-up of the state folder."""

from datetime import datetime

from routines_runner.scheduling import retention
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.firing import mend_false_future
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.system import journal, locks, paths
from routines_runner.system.files import remove_tree

_SETTLED_SECONDS = 3600


def tidy(store: Store, settings: Settings, now: datetime) -> None:
    mend_false_future(store, now)
    retention.trim_history(store, settings, now)
    for project in store.projects.all():
        retention.trim_generated(Context.of(store, project, settings, now))
    journal.rotate()
    # What a crash left behind between two steps.
    cutoff = now.timestamp() - _SETTLED_SECONDS
    for folder in paths.state_folder("attempts").iterdir():
        if folder.stat().st_mtime < cutoff and not store.plans.get(folder.name.partition("-")[0]):
            remove_tree(folder)
    for lock in paths.state_folder("callers").iterdir():
        if lock.stat().st_mtime < cutoff and not locks.is_locked(lock):
            lock.unlink()
