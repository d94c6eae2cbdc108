"""Keep a newer release from converting the state file while an older daemon depends on it."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system import clock, daemon_ipc

_RESTART_SECONDS = 30  # for a daemon that was upgraded in place to notice


class Conversion(Enum):
    """When a state file of an older release is converted."""

    WHEN_SAFE = auto()
    AT_ONCE = auto()  # for the daemon itself, whose lock shows that there is no other
    NEVER = auto()  # for the few look-ups that come before taking the daemon over


class OlderDaemonError(RoutinesError):
    def __init__(self, whose: str) -> None:
        super().__init__(
            f"{whose} is of an older release, and could run nothing if this one converted the "
            "state file; run `routines daemon restart` to take it over, or keep to the older one"
        )


def wait_until_safe(is_converted: Callable[[], bool]) -> None:
    """Return once no older daemon needs the file. Raise if one does, and will not make way."""
    from routines_runner.system import service_file  # which few commands need

    running = _daemons_interpreter()
    if running and not service_file.is_ours(running):
        raise OlderDaemonError(f"the daemon in {running.parent}")
    named = service_file.other_installation()
    if named and named.exists():
        raise OlderDaemonError(f"the service that starts {named}")
    if not daemon_ipc.daemon_runs():
        return
    daemon_ipc.wake()  # to start again as this release, and convert the file itself
    if not clock.wait_for(is_converted, _RESTART_SECONDS) and daemon_ipc.daemon_runs():
        raise OlderDaemonError("the running daemon")


def _daemons_interpreter() -> Path | None:
    import psutil

    with suppress(psutil.Error, IndexError):
        if pid := daemon_ipc.daemon_pid():
            program = Path(psutil.Process(pid).cmdline()[0])
            return program if program.is_absolute() else None
    return None
