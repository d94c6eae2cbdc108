"""The tidy-up of the state folder, at the daemon's start and then hourly."""

from datetime import datetime

from routines_runner.daemon import time_zone
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.repo.default_branch import ask_the_remote
from routines_runner.repo.project import absence
from routines_runner.run import log
from routines_runner.scheduling import retention
from routines_runner.scheduling.belongings import unite_peers
from routines_runner.scheduling.end import complete_if_over
from routines_runner.scheduling.routine_file import complete_grant, read_routine
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import daemon_log, locks, paths, trash
from routines_runner.system.files import remove_tree
from routines_runner.triggers import clock_correction

_OLD_ENOUGH_SECONDS = 3600


def tidy(store: Store, settings: Settings, now: datetime) -> None:
    time_zone.follow(store, settings, now)
    clock_correction.correct(store, settings, now)
    retention.trim_history(store, settings, now)
    for project in store.projects.all():
        unite_peers(store, project)
    for project in store.projects.all():
        ctx = Context.of(store, project, settings, now)
        retention.trim_generated(ctx)
        for switch in store.switches.of_project(project.id):
            complete_grant(ctx, switch)
            _complete_if_past(ctx, switch)
        if not absence(project) and ctx.library.lacks_default_branch():
            ask_the_remote(ctx.project)
    _copy_early_logs(store)
    store.seal_new_secrets()
    store.seal_what_was_missed()
    daemon_log.rotate()
    _remove_leftovers(store, now)


def _remove_leftovers(store: Store, now: datetime) -> None:
    """Remove the folders and locks that a crash between two steps has left behind."""
    cutoff = now.timestamp() - _OLD_ENOUGH_SECONDS
    for folder in paths.state_folder("attempts").iterdir():
        run_id = folder.name.partition("-")[0]
        if store.plans.get(run_id) or locks.is_locked(folder / "lock"):
            continue
        if folder.stat().st_mtime < cutoff:
            remove_tree(folder)
    for lock in paths.state_folder("callers").iterdir():
        if lock.stat().st_mtime < cutoff and not locks.is_locked(lock):
            lock.unlink()
    trash.empty()


def _copy_early_logs(store: Store) -> None:
    """Give the logs that 0.1.0 wrote their copies in the state folder, once."""
    if not store.key_values.get(StateKey.LOGS_COPIED, bool):
        for path in store.runs.log_paths():
            log.keep_copy(path)
        store.key_values.set(StateKey.LOGS_COPIED, True)


def _complete_if_past(ctx: Context, switch: Switch) -> None:
    """Switch off a routine that is past its `until`.

    One that only waits for events has no due time at which to notice that.
    """
    if switch.enabled and "until" in switch.allowed.values:
        routine = read_routine(ctx, switch.routine, Trigger.SCHEDULE)
        if isinstance(routine, Routine):
            with ctx.store.transaction():
                complete_if_over(ctx, routine)
