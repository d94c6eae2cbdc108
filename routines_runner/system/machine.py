"""Faults of this machine that would fail any routine."""

import os
import re
from contextlib import suppress
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system import paths
from routines_runner.system.secrets import secrets_by_name

NO_ROOM = re.compile(r"No space left on device|Dis[ck] quota exceeded")
_LEAST_ROOM = 256 * 1024


def fault(project: Path | None = None) -> str | None:
    """What is wrong now for every project, or else for this one, and how to mend it."""
    try:
        secrets_by_name()
    except RoutinesError as error:
        return str(error)
    return full_disk(paths.state_dir()) or (full_disk(project) if project else None)


def full_disk(folder: Path) -> str | None:
    with suppress(OSError):
        disk = os.statvfs(folder)
        blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
        # A file system that does not count blocks or files gives 0 for the total too.
        out_of_blocks = disk.f_blocks and blocks * disk.f_frsize < _LEAST_ROOM
        if out_of_blocks or (disk.f_files and not disk.f_ffree):
            return f"the disk of {folder} is full; make room on it"
    return None
