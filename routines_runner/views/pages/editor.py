"""The editor: a routine's file with changes that are not saved yet. Saving enables nothing."""

import difflib
import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.errors import UsageError
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.views import files

_OFFERED = 5


GONE = "gone"  # the version of a file that is no longer there
_NEXT_TIMES = 3


class Opened(Struct, frozen=True):
    file: str
    text: str
    version: str

    def diff_to(self, text: str) -> str:
        old, new = (
            each.removesuffix("\n").split("\n") if each else [] for each in (self.text, text)
        )
        names = f"a/{self.file}", f"b/{self.file}"
        lines = difflib.unified_diff(old, new, *names, lineterm="")
        return "\n".join([f"diff --git {' '.join(names)}", *lines])


def has_file(library: Library, name: str) -> bool:
    return bool(library.folder_of(name).routine_files(name))


def links_outside(library: Library, name: str) -> bool:
    folder = library.folder_of(name)
    return any(_leaves(folder.folder, folder.folder / path) for path in folder.routine_files(name))


def open_file(library: Library, name: str) -> Opened:
    _require_inside(library, name, files.file_of(library, name))
    data = files.bytes_of(library, name)
    shown = library.require(name).file
    return Opened(shown, files.as_text(name, data), hashlib.sha256(data).hexdigest())


def open_again(library: Library, name: str) -> Opened:
    """Return the file as it is now, though it may have been deleted since it was opened."""
    if has_file(library, name):
        return open_file(library, name)
    return Opened(library.disk.shown(f"{name}.md"), "", GONE)


def file_for(library: Library, name: str, *, is_new: bool) -> Path:
    exists = not is_new and has_file(library, name)
    file = files.file_of(library, name) if exists else files.file_for(library, name)
    _require_inside(library, name, file)
    return file


def next_times(ctx: Context, definition: Definition) -> list[datetime]:
    """Return the times at which it would run if it were enabled now."""
    if definition.routine is None:
        return []
    now = ctx.now.replace(microsecond=0)
    seed = ctx.project.seed_for(definition.name)
    cadence = definition.routine.triggers.cadence.started(now, seed)
    times = Lifespan.of(definition.routine, None).cut(cadence.times(now))
    return list(islice(times, 1 if cadence.pace else _NEXT_TIMES))


def _require_inside(library: Library, name: str, file: Path) -> None:
    folder = library.folder_of(name).folder
    if _leaves(folder, file):
        path = file.relative_to(folder)
        raise UsageError(f"{path} links out of the routines folder; use your own editor for it")


def _leaves(folder: Path, file: Path) -> bool:
    # Path.resolve raises for a link that leads back to itself.
    return not Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder))


def past_runs(ctx: Context, name: str) -> list[Run]:
    """Return the latest runs that a try can be compared with."""
    return list(islice(ctx.store.past.replayable(ctx.project.id, name), _OFFERED))


def among(projects: Sequence[Context], chosen: str | None) -> Context | None:
    """Return the only project, the chosen one, or that of the last `routines web`."""
    if len(projects) == 1:
        return projects[0]
    wanted = chosen or projects[0].store.key_values.get(StateKey.OPENED_PROJECT, str)
    return next((ctx for ctx in projects if ctx.project.id == wanted), None)
