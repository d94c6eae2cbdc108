"""Tell from another process whether a running daemon does its job."""

from contextlib import suppress
from datetime import datetime, timedelta

from routines_runner.daemon import service
from routines_runner.models.holds import MACHINE
from routines_runner.store.key_values import StateKey
from routines_runner.store.schema import MIGRATIONS
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc, paths

PATIENCE = timedelta(seconds=60)


def trouble() -> str | None:
    """Say what keeps a running daemon from firing anything, and how to mend it."""
    pid = daemon_ipc.daemon_pid()
    if pid is None:
        return None
    if cause := daemon_ipc.reported_trouble():
        verb = "install" if service.is_installed() else "restart"
        return f"{cause}; run `routines daemon {verb}`"
    if not daemon_ipc.knows_schema(pid, len(MIGRATIONS)):
        return "it is of another release and cannot use the state; run `routines daemon restart`"
    if _is_suspended(pid):
        return f"it is suspended, so it starts no run; run `kill -CONT {pid}`"
    return None


def problem(store: Store, now: datetime) -> str | None:
    """Say what the daemon's `trouble` is, or else give any other sign that it is unwell."""
    if cause := trouble():
        return cause
    if store.key_values.get(StateKey.DAEMON_DISABLED, bool):
        return "it has ROUTINES_DISABLE set; restart it without that"
    if hold := store.holds.active(now).get(MACHINE):
        return f"it starts no run. {hold.message.rstrip('.')}"
    return lateness(store, now)


def lateness(store: Store, now: datetime) -> str | None:
    """Say so if a due time has been left waiting."""
    if late := store.switches.due(now - PATIENCE):
        return f"{late[0].routine} is overdue; see {paths.daemon_log()}"
    return None


def _is_suspended(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False
