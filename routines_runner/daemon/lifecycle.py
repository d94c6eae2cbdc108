"""The daemon's process. A signal stops it, and it starts itself again after a `Change`."""

import logging
import os
import signal
import sys
import time
from enum import StrEnum
from typing import NoReturn

from routines_runner.daemon import environment, installation, time_zone
from routines_runner.daemon.loop import Daemon
from routines_runner.errors import RoutinesError
from routines_runner.messages import channels
from routines_runner.settings import Settings, load_settings
from routines_runner.store.conversion import Conversion
from routines_runner.store.schema import MIGRATIONS
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc, daemon_log, locks, paths
from routines_runner.system.environment import tidy_own_environment
from routines_runner.system.programs import python_module

_LOCK_SECONDS = 1  # others hold the lock for an instant, to see whether it is free
_LONGEST_UPGRADE = 120  # seconds

_log = logging.getLogger(__name__)


class Change(StrEnum):
    """What a running daemon cannot take in, and a fresh one can."""

    UPGRADE = "routines was upgraded"
    ZONE = "the time zone was set"
    STATE_FILE = "the state file was moved or replaced"


def main() -> NoReturn:
    tidy_own_environment()
    daemon_log.to_stderr()
    environment.load_saved()
    try:
        daemon, change = _serve()
        if change is Change.STATE_FILE and not _has_a_successor(daemon):
            change = None  # it exits with 0, or a service manager would start an empty one
    except RoutinesError as error:
        _log.error("the daemon cannot run: %s", error)
        sys.exit(error.exit_code)
    if change:
        _log.info("%s, so the daemon starts again", change)
        os.execv(sys.executable, python_module("routines_runner.daemon"))
    _log.info("the daemon has stopped; running runs carry on")
    os._exit(0)  # without waiting for a slow job: each is safe to cut short


def _serve() -> tuple[Daemon, Change | None]:
    """Run the loop until it is stopped, or until a change calls for a fresh daemon."""
    paths.state_folder()
    lock = locks.wait_for_lock(daemon_ipc.lock_file(), _LOCK_SECONDS)
    if lock is None:
        raise RoutinesError(f"one is running already (pid {daemon_ipc.daemon_pid()})")
    with lock:
        lock.truncate(0)
        daemon_ipc.report_trouble(None)
        store = Store(Conversion.AT_ONCE)
        daemon_ipc.report_schema(len(MIGRATIONS))
        installed = installation.fingerprint()
        zone = time_zone.fingerprint()
        store.database.check_integrity()
        daemon = Daemon(store, load_settings())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: daemon.stop())
        lock.write(str(os.getpid()).encode())  # which says that it is ready
        _log.info("the daemon has started (pid %d)", os.getpid())
        change = _turn_until_a_change(daemon, installed, zone)
        daemon.finish_sending()
        return daemon, change


def _turn_until_a_change(daemon: Daemon, installed: object, zone: object) -> Change | None:
    """Return the change from the two fingerprints, or None if the daemon was stopped first."""
    database = daemon.store.database
    while not daemon.stopping:
        if database.is_displaced():
            database.empty_log()
            return Change.STATE_FILE
        if installation.fingerprint() != installed:
            _await_installation(daemon)
            return None if daemon.stopping else Change.UPGRADE
        if time_zone.fingerprint() != zone:
            return Change.ZONE
        daemon.turn()
    return None


def _await_installation(daemon: Daemon) -> None:
    """Wait until the installation works again, and send an alert if that takes long.

    Meanwhile nothing is claimed, since no supervisor could start, and no heartbeat is sent.
    """
    trouble = f"its installation in {sys.prefix} is gone or broken, so it starts no run"
    alert_at = time.monotonic() + _LONGEST_UPGRADE
    while not (daemon.stopping or installation.can_start_a_daemon()):
        if daemon_ipc.report_trouble(trouble):
            _log.error("the daemon waits: %s", trouble)
        if time.monotonic() > alert_at:
            alert_at = float("inf")
            _alert(daemon.settings, f"The daemon waits: {trouble}. Install routines again.")
        daemon.rest()


def _has_a_successor(daemon: Daemon) -> bool:
    """Whether a state file with something to serve has taken the old one's place.

    Asked once the lock is free: `enable` adds its project before it looks for a daemon, so either
    this sees the project, or `enable` starts a daemon itself.
    """
    file = daemon.store.database.path
    try:
        if file.exists() and Store().projects.all():
            return True
        cause = f"{file} was moved or deleted. Put it back and run `routines daemon start`"
        message = f"{cause}, or enable your routines again."
    except RoutinesError as error:
        message = f"{error}."
    _log.error("%s", message)
    _alert(daemon.settings, message)
    return False


def _alert(settings: Settings, body: str) -> None:
    """Send an alert at once, since the outbox needs a state file and a working daemon."""
    for channel in channels.alert_channels(settings):
        try:
            channels.send(settings, channel, "Your routines have stopped", body)
        except (RoutinesError, ImportError, OSError) as error:
            _log.error("the alert did not reach %s: %s", channel, error)
