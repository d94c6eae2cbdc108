"""Find the daemon by the lock that it holds, and wake it through a named pipe."""

import os
import select
from contextlib import suppress
from pathlib import Path

from routines_runner.system import locks, paths
from routines_runner.system.files import write_atomically


def lock_file() -> Path:
    return paths.state_dir() / "daemon.lock"


def daemon_runs() -> bool:
    return locks.is_locked(lock_file())


def daemon_pid() -> int | None:
    """Return the daemon's process id, or None if none runs or it has not written its id yet."""
    if not daemon_runs():
        return None
    text = lock_file().read_text()
    return int(text) if text else None


def _schema_file() -> Path:
    return paths.state_dir() / "daemon.schema"


def report_schema(version: int) -> None:
    """Record which version of the state file this process, the daemon, can use."""
    with suppress(OSError):  # the disk is full, which the daemon reports by other means
        write_atomically(_schema_file(), f"{os.getpid()} {version}".encode())


def knows_schema(pid: int, version: int) -> bool:
    """Return whether the daemon with that id has reported that version of the state file."""
    with suppress(FileNotFoundError):
        return _schema_file().read_text() == f"{pid} {version}"
    return False


def _trouble_file() -> Path:
    return paths.state_dir() / "daemon.trouble"


def report_trouble(trouble: str | None) -> bool:
    """Record why the daemon starts no run, or None if it does. Return whether that has changed."""
    has_changed = trouble != reported_trouble()
    with suppress(OSError):
        if trouble is None:
            _trouble_file().unlink()
        elif has_changed:
            write_atomically(_trouble_file(), trouble.encode(errors="replace"))
    return has_changed


def reported_trouble() -> str | None:
    """Return why the daemon starts no run, if it has said. It is stale if no daemon runs."""
    with suppress(FileNotFoundError):
        return _trouble_file().read_text(encoding="utf-8")
    return None


def _pipe_file() -> Path:
    return paths.state_dir() / "daemon.bell"


def wake() -> None:
    """Wake the daemon, if there is one."""
    with suppress(OSError):
        pipe = os.open(_pipe_file(), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, b".")
        finally:
            os.close(pipe)


class WakePipe:
    """The daemon's end of `wake`."""

    def __init__(self) -> None:
        _pipe_file().unlink(missing_ok=True)
        os.mkfifo(_pipe_file(), 0o600)
        # Open for writing as well, or it would read as closed between two writers.
        self._fd = os.open(_pipe_file(), os.O_RDWR | os.O_NONBLOCK)

    def wait(self, seconds: float) -> None:
        """Sleep until someone calls `wake`, or the time is up."""
        readable, _, _ = select.select([self._fd], [], [], max(seconds, 0))
        if readable:
            os.read(self._fd, 65536)
