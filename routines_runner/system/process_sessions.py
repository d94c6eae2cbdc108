"""The sessions that an attempt has started, for where no process limit can carry its mark.

macOS hides the environment of its own programs, such as `sh` and `sleep`, but not their session.
"""

import os
from contextlib import suppress
from pathlib import Path

from routines_runner.system import paths

_CLOCK_SLACK = 2  # seconds by which a start time may differ between two readings


def _file(mark: int) -> Path:
    return paths.state_dir() / "process-sessions" / str(mark)


def are_kept(mark: int) -> bool:
    """Return whether the attempt with this mark has a list of sessions."""
    return _file(mark).exists()


def note(mark: int, leader: int) -> None:
    """Remember the session that this process leads, with its start time, since ids are reused."""
    import psutil

    with suppress(OSError, psutil.Error):  # the environment still carries the mark
        paths.state_folder(_file(mark).parent.name)
        with _file(mark).open("a") as file:
            if os.getsid(leader) == leader:
                file.write(f"{leader} {psutil.Process(leader).create_time()}\n")


def noted(mark: int) -> set[int]:
    """Return the ids of the sessions, less those that a reboot or a new process has taken over."""
    sessions = set()
    with suppress(OSError, ValueError):  # the file may have just gone, or end in half a line
        for line in _file(mark).read_text().splitlines():
            leader, started = line.split()
            if _is_the_same_session(int(leader), float(started)):
                sessions.add(int(leader))
    return sessions


def _is_the_same_session(leader: int, started: float) -> bool:
    import psutil

    if started < psutil.boot_time() - _CLOCK_SLACK:
        return False
    try:
        return abs(psutil.Process(leader).create_time() - started) <= _CLOCK_SLACK
    except psutil.Error:
        return True  # a session outlives its leader


def forget(mark: int) -> None:
    _file(mark).unlink(missing_ok=True)
