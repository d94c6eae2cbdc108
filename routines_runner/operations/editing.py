"""The editor: a routine's file with changes that are not saved yet. Saving arms nothing."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from routines_runner.definition import rewriting
from routines_runner.definition.keys import KEYS
from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition, load
from routines_runner.definition.sources import SIZE_LIMIT, Folder, name_of
from routines_runner.errors import UsageError
from routines_runner.operations import authoring
from routines_runner.scheduling.context import Context
from routines_runner.system import locks, paths
from routines_runner.system.files import write_atomically

PROMPT = "prompt"
_NEXT_TIMES = 3


class Opened(Struct, frozen=True):
    text: str
    version: str


class _Unsaved(Folder):
    """The routines folder as it would be with this file in it."""

    def __init__(self, disk: Folder, path: str, text: str) -> None:
        super().__init__(disk.folder, disk.origin, disk.prefix)
        self._path, self._data = path, text.encode()

    def paths(self) -> list[str]:
        return [*{*super().paths(), self._path}]

    def read(self, path: str) -> bytes:
        return self._data if path == self._path else super().read(path)


def links_outside(library: Library, name: str) -> bool:
    files = (library.project.routines / path for path in library.disk.routine_files(name))
    return not all(_is_inside(library, file) for file in files)


def open_file(library: Library, name: str) -> Opened:
    data = library.disk.read(_path_of(library, name))
    if len(data) > SIZE_LIMIT:
        raise UsageError(f"the file of {name} is over 1 MB; shorten it in your own editor")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise UsageError(f"the file of {name} is not UTF-8 text; save it as UTF-8") from None
    return Opened(text.replace("\r\n", "\n").replace("\r", "\n"), _version(data))


def changed(text: str, changes: Mapping[str, str]) -> str:
    """`changes` holds new values for keys, and perhaps for the prompt."""
    if len(text) + sum(map(len, changes.values())) > 2 * SIZE_LIMIT:
        raise UsageError("a routine's file may have 1 MB at most")
    for key, value in changes.items():
        if key == PROMPT:
            text = rewriting.with_prompt(text, value)
        elif key in KEYS:
            text = rewriting.with_value(text, key, value)
        else:
            raise UsageError(f"'{key}' is not a key")
    return text


def review(library: Library, name: str, text: str, *, is_new: bool) -> Definition:
    """What the file would mean if it were saved."""
    path = _new_path(library, name) if is_new else _path_of(library, name)
    definition = load(_Unsaved(library.disk, path, text), name_of(path), library.settings)
    assert definition
    return definition


def next_times(ctx: Context, definition: Definition) -> list[datetime]:
    """If it were enabled now."""
    if definition.routine is None:
        return []
    now, seed = ctx.now.replace(microsecond=0), ctx.project.seed_for(definition.name)
    cadence = definition.routine.triggers.cadence.started(now, seed)
    return list(islice(cadence.times(now), 1 if cadence.pace else _NEXT_TIMES))


def save(ctx: Context, name: str, text: str, version: str | None) -> Definition:
    """`version` is that of the file when it was opened, or None for a new one."""
    library = ctx.library
    definition = review(library, name, text, is_new=version is None)
    definition.valid()
    if version is None:
        authoring.add(ctx, {name: text})
        return definition
    file = (library.project.routines / _path_of(library, name)).resolve()
    with locks.locked(paths.state_folder() / "editor.lock"):
        old = file.read_bytes()
        if _version(old) != version:
            raise UsageError(
                f"{definition.file} changed on disk after you opened it, so nothing was saved; "
                "copy what you wrote, and reload the page"
            )
        new = text.encode().replace(b"\n", b"\r\n" if b"\r\n" in old else b"\n")
        mark = BOM_UTF8 if old.startswith(BOM_UTF8) else b""
        write_atomically(file, mark + new, mode=file.stat().st_mode & 0o777, durable=True)
    return definition


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _path_of(library: Library, name: str) -> str:
    found = library.disk.routine_files(name)
    if not found:
        raise library.unknown(name)
    return _inside(library, library.project.routines / found[0])


def _new_path(library: Library, name: str) -> str:
    return _inside(library, authoring.file_for(library, name))


def _inside(library: Library, file: Path) -> str:
    path = str(file.relative_to(library.project.routines))
    if not _is_inside(library, file):
        raise UsageError(f"{path} links out of the routines folder; use your own editor for it")
    return path


def _is_inside(library: Library, file: Path) -> bool:
    return file.resolve().is_relative_to(library.project.routines.resolve())
