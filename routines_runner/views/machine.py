"""How the daemon stands."""

from contextlib import closing

from msgspec import Struct

from routines_runner.daemon import health, service
from routines_runner.errors import StoreError
from routines_runner.store.conversion import OlderDaemonError
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_ipc, paths
from routines_runner.views.report import Action, Line, Report, Step


class DaemonStatus(Struct, frozen=True):
    running: bool
    pid: int | None
    installed: bool
    problem: str | None

    @property
    def is_well(self) -> bool:
        return self.running and self.problem is None


def daemon_status() -> Report[DaemonStatus]:
    pid = daemon_ipc.daemon_pid()
    problem = _problem() if pid else None
    line: Line
    if problem:
        line = f"The daemon is running (pid {pid}), but {problem}."
    elif pid:
        line = f"The daemon is running (pid {pid}). Its log is {paths.daemon_log()}."
    else:
        line = Step("The daemon is not running", "{} starts it", Action.START_DAEMON)
    return Report(DaemonStatus(bool(pid), pid, service.is_installed(), problem), [line])


def _problem() -> str | None:
    """Say why the running daemon is unwell, with the fix."""
    try:
        store = Store()
        with closing(store.database):
            return health.problem(store, clock.now())
    except (StoreError, OlderDaemonError) as error:
        return str(error)
