"""Look at, compare and copy files as git sees them: a link is a file, with nothing behind it."""

import os
import shutil
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.system.files import sync_folder

_FLUSHES_AT_ONCE = 32  # a file system serves many with one write of its journal


class Stamp(Struct, frozen=True, array_like=True):
    size: int
    mode: int
    changed_at_ns: int  # no program can set it, so it tells an edit that kept the date


def stamp_of(top: Path, path: str) -> Stamp | None:
    """Return None if no file or link is there."""
    with suppress(OSError):
        status = (top / path).lstat()
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if is_file and not is_behind_a_link(top, path):
            return Stamp(status.st_size, status.st_mode, status.st_ctime_ns)
    return None


def is_behind_a_link(top: Path, path: str) -> bool:
    return any((top / folder).is_symlink() for folder in Path(path).parents[:-1])


def are_alike(one: Path, other: Path, path: str) -> bool:
    """Whether two folders have the same at that path, which may be nothing."""
    first = stamp_of(one, path)
    second = stamp_of(other, path)
    if first is None or second is None:
        return first is second
    if (first.size, _kind(first.mode)) != (second.size, _kind(second.mode)):
        return False
    with suppress(PermissionError):
        return _content(one / path) == _content(other / path)
    return False


def copy_file(source: Path, target: Path) -> None:
    """Copy a file with its mode, or a link. What was at the target is replaced in one step."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        shutil.copy(source, draft, follow_symlinks=False)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def borrow_permissions(file: Path, stamp: Stamp) -> None:
    """Give a file from git the permissions in the stamp. git knows only whether it is a program."""
    with suppress(FileNotFoundError, NotADirectoryError):  # the run has made it
        mode = file.lstat().st_mode
        if stat.S_ISREG(mode) and _kind(mode) == _kind(stamp.mode):
            file.chmod(stat.S_IMODE(stamp.mode))


def flush(top: Path, paths: Iterable[str]) -> None:
    """Have the files on the disk, so that they outlast a power cut."""
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        pool.map(_flush, (top / path for path in paths))
    with suppress(FileNotFoundError):  # nothing was put there
        sync_folder(top)


def _flush(file: Path) -> None:
    with suppress(OSError):  # it is a link, or is not there
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _kind(mode: int) -> int:
    return stat.S_IFMT(mode) | (mode & stat.S_IXUSR)


def _content(file: Path) -> bytes:
    return bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
