"""Writing files so that a crash or a reader never sees half of one."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, durable: bool = False) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def identity(path: str | Path, *, dated: bool = False) -> tuple[int, int, int] | None:
    """Tells a file from one that takes its place, and if `dated` from its later self too."""
    try:
        status = os.stat(path)  # noqa: PTH116  (it takes a string too)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns if dated else 0


def make_ignored_folder(folder: Path) -> None:
    """Create a folder that git does not see. A `.gitignore` that was deleted stays deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    with os.scandir(folder) as entries:
        if next(entries, None) is None:
            (folder / ".gitignore").write_text("*\n")


def remove_tree(folder: Path) -> None:
    """Remove a folder, even one with read-only folders in it, as Go's module cache has."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)


def remove_path(path: Path) -> None:
    """Remove whatever is there, and follow no link."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def start_of(path: Path) -> bytes:
    """Return the first 64 KB of a plain file, and nothing for a link, a pipe or the like."""
    if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(65_536)


def walk_unlocking(top: Path, access: int = 0o700) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Like `os.walk`, but the owner gets that access to each folder first. It follows no link."""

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
