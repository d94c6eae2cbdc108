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
    """The ids of the sessions, less those that a reboot or a new process has taken over."""
    import psutil

    sessions, booted = set(), psutil.boot_time() - _CLOCK_SLACK
    with suppress(OSError, ValueError):  # it may have just gone, or end in half a line
        for leader, started in map(str.split, _file(mark).read_text().splitlines()):
            with suppress(psutil.Error):  # a session outlives its leader
                if abs(psutil.Process(int(leader)).create_time() - float(started)) > _CLOCK_SLACK:
                    continue
            if float(started) >= booted:
                sessions.add(int(leader))
    return sessions


def forget(mark: int) -> None:
    _file(mark).unlink(missing_ok=True)
