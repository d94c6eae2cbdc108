"""Tell the files that a checkout wrote, and that nothing has touched since, from all others.

git's own test will not do: it goes by whole seconds, overlooks most modes, and passes over ignored
files. No program can set a file's ctime, so an equal one means that nothing about it has changed.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from routines_runner.system.files import remove_tree


class Stamps(Struct, array_like=True):
    """Of one folder."""

    own: tuple[int | str, ...]  # without its ctime, which changes with what is in it
    files: dict[bytes, tuple[int, int]] = {}  # the inode and the ctime
    folders: dict[bytes, "Stamps"] = {}


def take(top: Path, files: Iterable[bytes], known: Stamps, before_ns: int) -> Stamps:
    """Stamp those files. One that has a `known` stamp keeps it, which at worst is out of date.

    A file that is not older than `before_ns` gets none, as it could change within the same tick.
    """
    by_folder: dict[bytes, list[bytes]] = {}
    for file in files:
        folder, _, name = file.rpartition(b"/")
        by_folder.setdefault(folder, []).append(name)
    stamps = Stamps(())
    for folder, names in by_folder.items():
        path, new, old = bytes(top), stamps, known
        for part in folder.split(b"/") if folder else ():
            path += b"/" + part
            if part not in new.folders:
                new.folders[part] = Stamps(_of_folder(path))
            new, old = new.folders[part], old.folders.get(part) or Stamps(())
        for name in names:
            stamp = old.files.get(name) or _of_file(os.lstat(path + b"/" + name))
            if stamp[1] < before_ns:
                new.files[name] = stamp
    return stamps


def remove_others(folder: bytes, stamps: Stamps, *, by_name: bool = False) -> Stamps:
    """Remove all that has no stamp or, unless `by_name`, another. Return the stamps of the rest."""
    left = Stamps(stamps.own)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            name = entry.name
            if not entry.is_dir(follow_symlinks=False):
                stamp = stamps.files.get(name)
                if stamp and (by_name or stamp == _of_file(os.lstat(name, dir_fd=descriptor))):
                    left.files[name] = stamp
                else:
                    os.unlink(name, dir_fd=descriptor)
            elif rest := _rest_of(entry.path, stamps.folders.get(name), by_name=by_name):
                left.folders[name] = rest
            else:
                remove_tree(Path(os.fsdecode(entry.path)))
    finally:
        os.close(descriptor)
    return left


def _rest_of(folder: bytes, stamps: Stamps | None, *, by_name: bool) -> Stamps | None:
    if stamps is None or stamps.own != _of_folder(folder):
        return None
    rest = remove_others(folder, stamps, by_name=by_name)
    return rest if rest.files or rest.folders else None


def _of_file(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_ctime_ns


def _of_folder(path: bytes) -> tuple[int | str, ...]:
    status = os.lstat(path)
    # Access lists are among the extended attributes.
    more = os.listxattr(path, follow_symlinks=False) if sys.platform == "linux" else ()
    return status.st_ino, status.st_mode, status.st_uid, status.st_gid, *map(ascii, more)
