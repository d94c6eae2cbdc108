"""Manual runs are started by their caller, with its environment, and so need no daemon."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import FileIO

from routines_runner.models.runs import Run, new_run_id
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.claim import start_ready
from routines_runner.settings import Settings, reload_settings
from routines_runner.store.context import Context
from routines_runner.store.database import StoreUnavailableError
from routines_runner.store.state import Store
from routines_runner.supervisor import recovery
from routines_runner.supervisor.launch import launch
from routines_runner.system import clock, daemon_log, locks, paths
from routines_runner.system.programs import python_module, spawn_detached

_POLL_SECONDS = 0.05
_DETACHED_POLL_SECONDS = 0.25


class Caller:
    """A lock that says that someone is still there to start these runs."""

    def __init__(self, name: str, lock: FileIO) -> None:
        self.name = name
        self._lock = lock
        self._detached = False

    @classmethod
    @contextmanager
    def open(cls) -> Iterator["Caller"]:
        name = new_run_id()
        lock = locks.try_lock(paths.caller_lock(name))
        assert lock
        caller = cls(name, lock)
        try:
            yield caller
        finally:
            if not caller._detached:
                paths.caller_lock(name).unlink()
            lock.close()

    def detach(self) -> None:
        """Leave the runs to a background process."""
        argv = python_module(__name__, self.name)
        spawn_detached(argv, os.environ, pass_fds=[self._lock.fileno()])
        self._detached = True


def attend(ctx: Context, caller: str, pause: float = _POLL_SECONDS) -> Iterator[list[Run]]:
    """Start the caller's runs as their turns come. Gives them over and over until all end."""
    while True:
        with suppress(OSError):
            paths.caller_lock(caller).touch()  # or its runs lose their place in the queue
        recovery.recover_all(ctx.store, ctx.settings)
        with suppress(StoreUnavailableError):
            start_ready(ctx.at(clock.now()), launch, caller)
        runs = ctx.store.runs.of_caller(caller)
        attended = [f for f in map(AttemptFolder, runs) if f.is_attended()]
        over = all(map(is_over, runs))
        yield runs
        if over:
            return
        clock.wait_for(partial(_any_has_ended, attended), pause)


def _any_has_ended(attempts: list[AttemptFolder]) -> bool:
    return not all(attempt.is_attended() for attempt in attempts)


def is_over(run: Run) -> bool:
    """Whether it has ended, and its messages and the registry have been seen to."""
    return run.ended and not AttemptFolder(run).is_attended()


def _attend_in_background(caller: str) -> None:
    daemon_log.to_stderr()
    store = Store()
    settings = reload_settings(Settings())
    ctx = Context.by_id(store, store.runs.of_caller(caller)[0].project, settings, clock.now())
    assert ctx
    for _ in attend(ctx, caller, _DETACHED_POLL_SECONDS):
        pass
    paths.caller_lock(caller).unlink()


if __name__ == "__main__":
    _attend_in_background(sys.argv[1])
