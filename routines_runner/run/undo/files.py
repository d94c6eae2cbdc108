"""Look at, compare and copy files as git sees them: a link is a file, with nothing behind it."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct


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
    first, second = stamp_of(one, path), stamp_of(other, path)
    if first is None or second is None:
        return first is second
    if (first.size, _kind(first)) != (second.size, _kind(second)):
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


def flush(top: Path, paths: Iterable[str]) -> None:
    """Have the files on the disk, so that they outlast a power cut."""
    for path in paths:
        with suppress(OSError):  # it is a link, or is not there
            descriptor = os.open(top / path, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _kind(stamp: Stamp) -> int:
    return stat.S_IFMT(stamp.mode) | (stamp.mode & stat.S_IXUSR)


def _content(file: Path) -> bytes:
    return bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
