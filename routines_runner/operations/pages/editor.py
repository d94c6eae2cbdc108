"""The editor: a routine's file with changes that are not saved yet. Saving arms nothing."""

import hashlib
import os
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from routines_runner.context import Context
from routines_runner.definition import rewriting
from routines_runner.definition.keys import KEYS
from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import SIZE_LIMIT
from routines_runner.errors import UsageError
from routines_runner.operations import routine_files
from routines_runner.system import locks, paths

PROMPT = "prompt"
_NEXT_TIMES = 3


class Opened(Struct, frozen=True):
    text: str
    version: str


def links_outside(library: Library, name: str) -> bool:
    files = (library.project.routines / path for path in library.disk.routine_files(name))
    return not all(_is_inside(library, file) for file in files)


def open_file(library: Library, name: str) -> Opened:
    _require_inside(library, routine_files.file_of(library, name))
    data = routine_files.bytes_of(library, name)
    return Opened(routine_files.as_text(name, data), hashlib.sha256(data).hexdigest())


def changed(text: str, changes: Mapping[str, str]) -> str:
    """`changes` holds new values for keys, and perhaps for the prompt."""
    if len(text) + sum(map(len, changes.values())) > 2 * SIZE_LIMIT:
        raise UsageError("a routine's file may have 1 MB at most")
    text = routine_files.plain_text(text)  # a pasted mark would hide the frontmatter from the rows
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
    file = routine_files.file_for(library, name) if is_new else routine_files.file_of(library, name)
    _require_inside(library, file)
    return routine_files.preview(library, file, text)


def next_times(ctx: Context, definition: Definition) -> list[datetime]:
    """Return the times at which it would run if it were enabled now."""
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
        routine_files.add(ctx, {name: text})
        return definition
    with locks.locked(paths.state_folder() / "editor.lock"):
        if open_file(library, name).version != version:
            raise UsageError(
                f"{definition.file} changed on disk after you opened it, so nothing was saved; "
                "copy what you wrote, and reload the page"
            )
        routine_files.rewrite(library, name, text)
    return definition


def _require_inside(library: Library, file: Path) -> None:
    if not _is_inside(library, file):
        path = file.relative_to(library.project.routines)
        raise UsageError(f"{path} links out of the routines folder; use your own editor for it")


def _is_inside(library: Library, file: Path) -> bool:
    # Path.resolve raises for a link that leads back to itself.
    return Path(os.path.realpath(file)).is_relative_to(os.path.realpath(library.project.routines))
