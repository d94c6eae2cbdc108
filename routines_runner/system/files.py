"""Write, walk and remove files, whatever a crash or an agent has left in the way."""

import fcntl
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from routines_runner.system import platform

_F_FULLFSYNC = 51  # which `fcntl` names only on macOS


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, durable: bool = False) -> None:
    """Write a file so that no reader sees half of it. If `durable`, it outlasts a power cut."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                _sync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Have the folder's list on the disk, and with it all that `fsync` has sent to the drive."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if not platform.current().fsync_empties_drive_cache:
        with suppress(OSError):  # a network drive cannot do it
            fcntl.fcntl(descriptor, _F_FULLFSYNC)


def identity(path: str | Path, *, dated: bool = False) -> tuple[int, int, int] | None:
    """Return a value that changes when another file takes this one's place, or None if it is gone.

    If `dated`, the value also changes when the file is written to.
    """
    try:
        status = Path(path).stat()
    except OSError:
        return None
    modified = status.st_mtime_ns if dated else 0
    return status.st_dev, status.st_ino, modified


def make_ignored_folder(folder: Path) -> None:
    """Create a folder that git does not see. A `.gitignore` that was deleted stays deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        (folder / ".gitignore").write_text("*\n")


def remove_tree(folder: Path) -> None:
    """Remove a folder, even one with read-only folders in it, as Go's module cache has."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for _ in walk_unlocking(folder):
        pass  # the walk itself makes each folder writable
    shutil.rmtree(folder)


def remove_path(path: Path) -> None:
    """Remove whatever is there, and follow no link."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def start_of(path: Path) -> bytes:
    """Return the first 64 KB of a plain file, and nothing for a link, a pipe or the like."""
    is_plain = path.is_file() and not path.is_symlink()
    if not is_plain or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(65_536)


def walk_unlocking(top: Path, access: int = 0o700) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Walk like `os.walk`, giving the owner that access to each folder. It follows no link."""

    def unlock(folder: Path) -> None:
        with suppress(OSError):  # it has gone, or is another user's
            mode = folder.lstat().st_mode
            if stat.S_ISDIR(mode) and mode & access != access:
                folder.chmod(stat.S_IMODE(mode) | access)

    unlock(top)
    for parent, folders, files in os.walk(top):
        yield Path(parent), folders, files
        for name in folders:
            unlock(Path(parent, name))
