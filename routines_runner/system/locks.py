"""File locks. The kernel frees one when its holder dies, so a held lock proves a live process."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system.clock import wait_for


def try_lock(path: Path) -> FileIO | None:
    """Return the open, locked file, or None if another holds it. Closing every copy unlocks it."""
    file = FileIO(path, "a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    """Return whether a process holds the lock.

    The file or its folder may be removed at any moment, so asking must not create it.
    """
    try:
        with FileIO(path) as file:
            # Shared, so that two who ask at once do not take each other for the holder.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except BlockingIOError:
        return True
    return False


def wait_for_lock(path: Path, seconds: float) -> FileIO | None:
    return wait_for(lambda: try_lock(path), seconds)


@contextmanager
def locked(
    path: Path, seconds: float = 600, check: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold the lock for a block. `check` is called while this waits, and may raise to give up."""

    def take() -> FileIO | None:
        file = try_lock(path)
        if file is None:
            check()
        return file

    file = wait_for(take, seconds)
    if file is None:
        raise RoutinesError(f"another process has held {path} for {seconds:.0f} seconds")
    with file:
        yield
