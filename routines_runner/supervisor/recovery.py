"""End the runs whose process has died or is suspended. None of them is run again."""

import logging
import signal
from contextlib import suppress
from datetime import datetime

from routines_runner.executors import executor_of
from routines_runner.models.outcomes import Status, cancelled
from routines_runner.models.plan import PutOff, interrupted
from routines_runner.models.runs import Run
from routines_runner.run.attempt import conclude
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.end import end_run
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.database import StoreUnavailableError
from routines_runner.store.state import Store
from routines_runner.supervisor.pipeline import finish, put_off
from routines_runner.system import clock, locks, paths, processes

_INTERRUPTED = interrupted("Its supervisor died, as in a crash or a reboot")
_ABANDONED = cancelled(None, "The command that was waiting to start it has gone.")

_log = logging.getLogger(__name__)


def orphans(store: Store, running: list[Run]) -> list[Run]:
    """Running runs that nobody looks after, and manual ones that nobody is left to start."""
    waiting = store.runs.awaiting_their_caller()
    return [
        *(run for run in running if not AttemptFolder(run).is_attended()),
        *(run for run in waiting if not locks.is_locked(paths.caller_lock(run.caller or ""))),
    ]


def recover_all(store: Store, settings: Settings) -> None:
    with suppress(StoreUnavailableError):  # they are found again the next time
        running = store.runs.running()
        for run in orphans(store, running):
            recover(store, settings, run)
        wake_overdue(store, running, clock.now())


def wake_overdue(store: Store, running: list[Run], now: datetime) -> None:
    """Continue the runs that should be over, if a SIGSTOP has suspended their supervisors.

    Any other supervisor may have frozen its step to end it, and a thaw would let a script go on.
    """
    for run in running:
        should_be_over = run.cancelling or _is_past_its_timeout(store, run, now)
        if should_be_over and processes.is_suspended(run.mark):
            processes.signal_marked(run.mark, signal.SIGCONT)


def _is_past_its_timeout(store: Store, run: Run, now: datetime) -> bool:
    plan = store.plans.get(run.id)
    return plan is not None and (now - plan.now).total_seconds() > plan.routine.timeout


def recover(store: Store, settings: Settings, run: Run) -> None:
    if run.status is Status.RUNNING:
        _recover_attempt(store, settings, run)
    elif ctx := Context.by_id(store, run.project, settings, clock.now()):
        with store.transaction():
            if store.runs.get(run.id) == run:
                end_run(ctx, run, _ABANDONED)


def _recover_attempt(store: Store, settings: Settings, run: Run) -> None:
    folder = AttemptFolder(run)
    executor = executor_of(run)
    if executor.goes_on_unattended(folder, settings):
        return
    lock = folder.try_lock()
    if lock is None:
        return
    with lock:
        plan = store.plans.get(run.id)
        if plan is None or plan.run.attempts != run.attempts:  # it was settled a moment ago
            folder.remove()
            return
        if executor.goes_on_unattended(folder, settings):  # it was handed on just now
            return
        if cause := folder.put_off.read():
            put_off(store, plan, folder, PutOff(cause))
            return
        result = folder.result.read()
        if result is None:
            _log.warning("run %s of %s lost its supervisor", run.id, run.routine)
            result = conclude(plan, folder, _INTERRUPTED)
        finish(store, plan, folder, result)
