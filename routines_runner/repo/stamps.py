"""Tell the files that a checkout wrote, and that nothing has touched since, from all others.

git's own test will not do: it goes by whole seconds, overlooks most modes, and passes over ignored
files. No program can set a ctime, so an equal one means that nothing about a file has changed, or
that a folder has the same names in it.
"""

import os
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.system.files import remove_tree


class Stamps(Struct, array_like=True):
    """Of one folder."""

    traits: tuple[int | str, ...] = ()  # all of it that must not change
    listing: int | None = None  # its own, if it held nothing without a stamp
    files: dict[bytes, int] = {}
    folders: dict[bytes, "Stamps"] = {}

    def __bool__(self) -> bool:
        return bool(self.files or self.folders)


def take(top: Path, files: Container[bytes], known: Stamps, before_ns: int) -> Stamps:
    """Stamp those files. One that has a `known` stamp keeps it, which at worst is out of date.

    What is not older than `before_ns` gets none, as it could change within the same tick.
    """
    start = bytes(top) + b"/"

    def new_stamp(path: bytes) -> int | None:
        status = os.lstat(path)
        return _stamp(status) if status.st_ctime_ns < before_ns else None

    def of_folder(path: bytes, old: Stamps) -> Stamps:
        own = new_stamp(path)
        if own and own == old.listing:
            new, count = Stamps(old.traits, files=old.files), len(old.files) + len(old.folders)
            folders = list(old.folders)
        else:
            new, entries = Stamps(_traits(path)), _entries(path)
            count, folders = len(entries), [entry.name for entry in entries if _is_folder(entry)]
            for entry in entries:
                is_wanted = entry.path.removeprefix(start) in files and not _is_folder(entry)
                if is_wanted and (stamp := old.files.get(entry.name) or new_stamp(entry.path)):
                    new.files[entry.name] = stamp
        for name in folders:
            if inner := of_folder(path + b"/" + name, old.folders.get(name, Stamps())):
                new.folders[name] = inner
        if len(new.files) + len(new.folders) == count:
            new.listing = own
        return new

    return of_folder(bytes(top), known)


def drop_touched(folder: bytes, stamps: Stamps) -> None:
    """Drop the stamp of each file that has another by now. Nothing on disk changes."""
    untouched = {}
    with suppress(OSError), _opened(folder) as descriptor:
        for name, stamp in stamps.files.items():
            try:
                if _stamp(os.lstat(name, dir_fd=descriptor)) == stamp:
                    untouched[name] = stamp
            except FileNotFoundError:  # `suppress` would double the time that this takes
                continue
    if len(untouched) < len(stamps.files):
        stamps.files, stamps.listing = untouched, None
    for name, inner in stamps.folders.items():
        drop_touched(folder + b"/" + name, inner)


def remove_others(top: bytes, stamps: Stamps) -> None:
    """Remove all that has no stamp, and each folder whose traits have changed."""
    with _opened(top):  # which refuses a link
        _remove_strangers(top, stamps)
        _remove_below(top, stamps)


def _remove_below(folder: bytes, stamps: Stamps) -> None:
    for name, inner in list(stamps.folders.items()):
        path = folder + b"/" + name
        is_same = _stamp(os.lstat(path)) == inner.listing
        if not is_same and (is_same := _traits(path) == inner.traits):
            _remove_strangers(path, inner)
        if is_same:
            _remove_below(path, inner)
        if not (is_same and inner):
            remove_tree(Path(os.fsdecode(path)))
            del stamps.folders[name]


def _remove_strangers(folder: bytes, stamps: Stamps) -> None:
    files, folders = {}, {}
    for entry in _entries(folder):
        if _is_folder(entry) and entry.name in stamps.folders:
            folders[entry.name] = stamps.folders[entry.name]
        elif _is_folder(entry):
            remove_tree(Path(os.fsdecode(entry.path)))
        elif entry.name in stamps.files:
            files[entry.name] = stamps.files[entry.name]
        else:
            os.unlink(entry.path)  # noqa: PTH108
    stamps.files, stamps.folders = files, folders


@contextmanager
def _opened(folder: bytes) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _entries(folder: bytes) -> list[os.DirEntry[bytes]]:
    with os.scandir(folder) as listing:
        return list(listing)


def _is_folder(entry: os.DirEntry[bytes]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _stamp(status: os.stat_result) -> int:
    """One number, as a pair for each file takes twice as long to load."""
    return status.st_ino ^ status.st_ctime_ns


def _traits(folder: bytes) -> tuple[int | str, ...]:
    status = os.lstat(folder)
    # Access lists are among the extended attributes.
    more = os.listxattr(folder, follow_symlinks=False) if sys.platform == "linux" else ()
    return status.st_ino, status.st_mode, status.st_uid, status.st_gid, *map(ascii, more)
