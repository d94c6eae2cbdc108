"""Faults of this machine that would fail any routine."""

import os
import re
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.system import paths
from routines_runner.system.secrets import secrets_by_name

NO_ROOM = re.compile(r"No space left on device|Dis[ck] quota exceeded")
ROOM_RECHECK_SECONDS = 2
_LEAST_FREE_BYTES = 256 * 1024


def fault(project: Path | None = None) -> str | None:
    """Return what is wrong now for every project, or else for this one, and how to mend it."""
    try:
        secrets_by_name()
    except RoutinesError as error:
        return str(error)
    found = full_disk(paths.state_dir())
    if found is None and project:
        return full_disk(project)
    return found


def full_disk(folder: Path) -> str | None:
    """Return a message if the folder's disk has no room left."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return None
    is_root = os.geteuid() == 0
    free_blocks = disk.f_bfree if is_root else disk.f_bavail
    # A file system that does not count blocks or files gives 0 for the total too.
    out_of_blocks = disk.f_blocks > 0 and free_blocks * disk.f_frsize < _LEAST_FREE_BYTES
    out_of_files = disk.f_files > 0 and disk.f_ffree == 0
    if out_of_blocks or out_of_files:
        return f"the disk of {folder} is full; make room on it"
    return None
