"""The editor: a routine's file with changes that are not saved yet. Saving enables nothing."""

import difflib
import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Struct

from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.definition.rewriting import keys_in_the_prompt
from routines_runner.definition.sources import Folder, path_for
from routines_runner.errors import UsageError
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system import reader
from routines_runner.system.line_merge import merged
from routines_runner.system.text import hashed
from routines_runner.views import drafts, files
from routines_runner.views.forecasts import Forecast, of_saving

GONE = "gone"  # the version of a file that is no longer there
_OFFERED = 5
_NEXT_TIMES = 3


class Edit(Struct, frozen=True):
    """A text, and the file that it is meant for."""

    name: str
    text: str
    version: str | None = None  # of the file when it was opened; None for a new one
    file: str = ""  # as it was shown then


class Opened(Struct, frozen=True):
    name: str
    file: str
    text: str
    version: str

    @classmethod
    def of(cls, name: str, file: str, data: bytes) -> "Opened":
        return cls(name, file, files.as_text(name, data), hashlib.sha256(data).hexdigest())


class Clash(Struct, frozen=True):
    """The editor's text merged with a file that has changed, with each side as the winner."""

    with_mine: str
    with_theirs: str

    @classmethod
    def of(cls, base: str, mine: str, theirs: Opened) -> "Clash":
        if theirs.version == GONE:
            return cls(mine, mine)
        return cls(merged(base, mine, theirs.text), merged(base, theirs.text, mine))

    @property
    def overlaps(self) -> bool:
        return self.with_mine != self.with_theirs


class Review(Struct, frozen=True):
    """What is wrong with an edit, and what saving it would do."""

    file: Path
    checked: drafts.Checked
    keys_in_the_prompt: list[str]
    forecasts: list[Forecast]

    @property
    def doubts(self) -> str:
        """A value that stands for all that a person should read first. Empty if nothing is."""
        doubts = [
            *(problem.message for problem in self.checked.problems),
            *self.keys_in_the_prompt,
            *((each.sentence, each.causes, each.step, each.seen) for each in self.forecasts),
        ]
        return hashed(repr(doubts)) if doubts else ""


def review(ctx: Context, edit: Edit, *, quick: bool = False) -> Review:
    file = _file_for(ctx, edit)
    checked = drafts.review(ctx, file, edit.text, quick=quick)
    forecasts = [] if checked.errors else of_saving(ctx, file, edit.text)
    return Review(file, checked, keys_in_the_prompt(edit.text), forecasts)


def patch(file: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    names = f"a/{file}", f"b/{file}"
    changes = difflib.unified_diff(before, after, *names, lineterm="")
    return "\n".join([f"diff --git {' '.join(names)}", *changes])


def has_file(library: Library, name: str) -> bool:
    return bool(library.folder_of(name).routine_files(name))


def links_outside(library: Library, name: str) -> bool:
    folder = library.folder_of(name)
    return any(_leaves(folder.folder, folder.folder / path) for path in folder.routine_files(name))


def open_file(library: Library, name: str) -> Opened:
    _require_inside(library.folder_of(name), files.file_of(library, name))
    return Opened.of(name, library.require(name).file, files.bytes_of(library, name))


def open_again(library: Library, edit: Edit) -> Opened:
    """Return the file as it is now, though it may have been deleted since it was opened."""
    folder = _folder_of(library, edit)
    if folder.routine_files(edit.name):
        return open_file(library, edit.name)
    return Opened(edit.name, edit.file or folder.shown(f"{edit.name}.md"), "", GONE)


def _folder_of(library: Library, edit: Edit) -> Folder:
    """Return the folder that the file was opened in. Its name may have come to mean another."""
    if edit.version is None:
        return library.disk
    if not edit.file:
        return library.folder_of(edit.name)
    if not edit.file.startswith(library.personal.shown("")):
        return library.disk
    if library.disk.routine_files(edit.name):
        raise UsageError(
            f"the project now has its own {edit.name}, which hides {edit.file}; "
            "rename one of them, or edit that file from another project"
        )
    return library.personal


def _file_for(ctx: Context, edit: Edit) -> Path:
    library = ctx.library
    folder = _folder_of(library, edit)
    path = edit.file.removeprefix(folder.shown("")) or edit.name
    if edit.version is None:
        file = files.free_file_for(ctx, edit.name)
    elif folder.routine_files(edit.name):
        file = files.file_of(library, edit.name)
    elif folder.personal:
        file = folder.folder / path_for(path)
    else:
        file = files.file_for(library, path)
    _require_inside(folder, file)
    return file


class NextTime(NamedTuple):
    at: datetime
    there: str | None  # the time in the schedule's own zone, if the reader's clock shows another


def next_times(ctx: Context, definition: Definition) -> list[NextTime]:
    """Return the times at which it would run if it were enabled now."""
    if definition.routine is None:
        return []
    now = ctx.now.replace(microsecond=0)
    seed = ctx.project.seed_for(definition.name)
    cadence = definition.routine.triggers.cadence.started(now, seed)
    times = Lifespan.of(definition.routine, None).cut(cadence.times(now))
    first = islice(times, 1 if cadence.pace else _NEXT_TIMES)
    return [NextTime(time, _time_in(cadence.zone, time)) for time in first]


def _time_in(zone: str, moment: datetime) -> str | None:
    there = moment.astimezone(ZoneInfo(zone))
    if there.utcoffset() == reader.local(moment).utcoffset():
        return None
    return f"{there:%a %H:%M}"


def _require_inside(folder: Folder, file: Path) -> None:
    if _leaves(folder.folder, file):
        path = file.relative_to(folder.folder)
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
