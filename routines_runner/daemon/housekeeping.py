"""The tidy-up of the state folder, at the daemon's start and then hourly."""

from datetime import datetime

from routines_runner import retention
from routines_runner.context import Context
from routines_runner.daemon import time_zone
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.system import daemon_log, locks, paths
from routines_runner.system.files import remove_tree
from routines_runner.triggers.schedule import correct_future_due_times

_SETTLED_SECONDS = 3600


def tidy(store: Store, settings: Settings, now: datetime) -> None:
    time_zone.follow(store, settings, now)
    correct_future_due_times(store, now)
    retention.trim_history(store, settings, now)
    for project in store.projects.all():
        retention.trim_generated(Context.of(store, project, settings, now))
    daemon_log.rotate()
    # What a crash left behind between two steps.
    cutoff = now.timestamp() - _SETTLED_SECONDS
    for folder in paths.state_folder("attempts").iterdir():
        if folder.stat().st_mtime < cutoff and not store.plans.get(folder.name.partition("-")[0]):
            remove_tree(folder)
    for lock in paths.state_folder("callers").iterdir():
        if lock.stat().st_mtime < cutoff and not locks.is_locked(lock):
            lock.unlink()
