"""Folders that are deleted once nobody waits. Installed packages take seconds to delete."""

import logging
import uuid
from contextlib import suppress
from pathlib import Path

from routines_runner.system import locks, machine, paths
from routines_runner.system.files import remove_tree

_AREA = "trash"
_log = logging.getLogger(__name__)


def discard(folder: Path) -> None:
    """Move a folder of the state's out of the way. If the disk needs the room, delete it now."""
    if not machine.full_disk(folder):
        with suppress(OSError):
            folder.rename(paths.state_folder(_AREA) / uuid.uuid4().hex)
    remove_tree(folder)


def empty() -> None:
    """Delete all that has been discarded, unless another process is doing that."""
    tried: set[Path] = set()
    while waiting := set(paths.state_dir().glob(f"{_AREA}/*")) - tried:
        lock = locks.try_lock(paths.state_dir() / f"{_AREA}.lock")
        if lock is None:  # its holder looks again afterwards
            return
        with lock:
            for folder in waiting:
                _delete(folder)
        tried |= waiting


def _delete(folder: Path) -> None:
    try:
        remove_tree(folder)
    except OSError as error:
        _log.warning("%s could not be removed (%s)", folder, error)
