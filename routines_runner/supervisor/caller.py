"""Manual runs are started by their caller, with its environment, and so need no daemon."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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

_TICK_SECONDS = 0.05
_TICKS_BETWEEN_LOOKS = 5  # at the store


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


def attend(ctx: Context, caller: str) -> Iterator[list[Run]]:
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
        for _ in _ticks_until_one_ends(attended):
            yield runs  # whose logs may have grown


def _ticks_until_one_ends(attempts: list[AttemptFolder]) -> Iterator[None]:
    """Wait for the next look at the store, which is due early if an attempt ends."""
    for _ in range(_TICKS_BETWEEN_LOOKS):
        time.sleep(_TICK_SECONDS)
        if not all(attempt.is_attended() for attempt in attempts):
            return
        if attempts:
            yield


def is_over(run: Run) -> bool:
    """Whether it has ended, and its messages and the registry have been seen to."""
    return run.ended and not AttemptFolder(run).is_attended()


def _attend_in_background(caller: str) -> None:
    daemon_log.to_stderr()
    store = Store()
    settings = reload_settings(Settings())
    ctx = Context.by_id(store, store.runs.of_caller(caller)[0].project, settings, clock.now())
    assert ctx
    for _ in attend(ctx, caller):
        pass
    paths.caller_lock(caller).unlink()


if __name__ == "__main__":
    _attend_in_background(sys.argv[1])
