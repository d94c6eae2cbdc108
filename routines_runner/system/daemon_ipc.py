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
    """Return its process id. None if there is no daemon, or it has not written its id yet."""
    text = lock_file().read_text() if daemon_runs() else ""
    return int(text) if text else None


def _schema_file() -> Path:
    return paths.state_dir() / "daemon.schema"


def report_schema(version: int) -> None:
    with suppress(OSError):  # with the disk full, it is unwell anyway
        write_atomically(_schema_file(), f"{os.getpid()} {version}".encode())


def knows_schema(pid: int, version: int) -> bool:
    """Return whether the daemon with that id has said that it can use such a state file."""
    with suppress(FileNotFoundError):
        return _schema_file().read_text() == f"{pid} {version}"
    return False


def _trouble_file() -> Path:
    return paths.state_dir() / "daemon.trouble"


def report_trouble(trouble: str | None) -> bool:
    """Say why the daemon starts no run, or with None that it does. True if that is news."""
    news = trouble != reported_trouble()
    with suppress(OSError):
        if trouble is None:
            _trouble_file().unlink()
        elif news:
            write_atomically(_trouble_file(), trouble.encode(errors="replace"))
    return news


def reported_trouble() -> str | None:
    """It means something only while a daemon runs."""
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
        if select.select([self._fd], [], [], max(seconds, 0))[0]:
            os.read(self._fd, 65536)
