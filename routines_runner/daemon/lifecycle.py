"""The daemon's process: one per user, stopped by a signal, and renewed after an upgrade."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import routines_runner
from routines_runner.daemon.loop import Daemon
from routines_runner.errors import RoutinesError
from routines_runner.settings import load_settings
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc, daemon_log, locks, paths
from routines_runner.system.environment import tidy_own_environment
from routines_runner.system.processes import python_module, run_program

_LOCK_SECONDS = 1  # others hold the lock for an instant, to see whether it is free

_log = logging.getLogger(__name__)


def main() -> NoReturn:
    tidy_own_environment()
    daemon_log.to_stderr()
    try:
        upgraded = _serve()
    except RoutinesError as error:
        _log.error("the daemon cannot run: %s", error)
        sys.exit(error.exit_code)
    if upgraded:
        _log.info("routines was upgraded, so the daemon starts again")
        os.execv(sys.executable, python_module("routines_runner.daemon"))
    _log.info("the daemon has stopped; running runs carry on")
    os._exit(0)  # without waiting for a slow job: each is safe to cut short


def _serve() -> bool:
    paths.state_folder()
    lock = locks.wait_for_lock(daemon_ipc.lock_file(), _LOCK_SECONDS)
    if lock is None:
        raise RoutinesError(f"one is running already (pid {daemon_ipc.daemon_pid()})")
    with lock:
        lock.truncate(0)
        store, installed = Store(), _installed_at()
        store.database.check_integrity()
        daemon = Daemon(store, load_settings())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: daemon.stop())
        lock.write(str(os.getpid()).encode())  # which says that it is ready
        _log.info("the daemon has started (pid %d)", os.getpid())
        daemon.run(until=lambda: _installed_at() != installed and _upgrade_is_whole())
        return not daemon.stopping


def _upgrade_is_whole() -> bool:
    """An installer may be halfway through, and a daemon that failed to start would stay down."""
    argv = [sys.executable, "-P", "-c", f"import {__name__}"]
    with suppress(OSError, subprocess.TimeoutExpired):
        return run_program(argv, 30).returncode == 0
    return False


def _installed_at() -> float | None:
    """None while an upgrade is under way."""
    try:
        return Path(routines_runner.__file__).stat().st_mtime
    except OSError:
        return None
