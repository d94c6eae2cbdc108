"""Find a routine's file, and read it."""

import os
import re
from pathlib import Path

from routines_runner.definition.library import Library
from routines_runner.definition.line_ends import plain_text
from routines_runner.definition.sources import SIZE_LIMIT, Folder, folded, name_of, path_for
from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.store.context import Context
from routines_runner.views.lookup import known_projects


def with_files_from(ctx: Context, folder: Path) -> Context:
    """Return the project with another routines folder, such as a linked worktree's."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; name the one that holds the routine files")
    ctx = ctx.at(ctx.now)
    ctx.library.disk = Folder(folder, ctx.library.disk.origin, str(folder))
    return ctx


def name_at(library: Library, file: Path) -> str:
    return name_of(str(file.relative_to(library.project.routines)))


def file_for(library: Library, name: str) -> Path:
    """Return where a new routine of this name belongs. Raise if it cannot have that name."""
    path = path_for(name)
    existing = library.on_disk(name_of(path))
    if existing and not library.folder_of(existing.name).personal:  # the project's own would win
        raise UsageError(f"{existing.file} exists already; edit it, or choose another name")
    file = library.project.routines / path
    for folder in file.parents:
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder; move it, or choose another name")
    if os.path.lexists(file):
        raise UsageError(f"{file} exists already; move it, or choose another name")
    return file


def free_file_for(ctx: Context, name: str) -> Path:
    """Return `file_for` the name, and raise too if a switch would start the new routine unasked."""
    file = file_for(ctx.library, name)
    name = name_at(ctx.library, file)
    armed = {folded(s.routine) for s in ctx.store.switches.of_project(ctx.project.id) if s.enabled}
    if folded(name) in armed:
        cause = f"an earlier routine named '{name}' is still switched on, and would run this one"
        advice = "run {} first, or choose another name"
        raise UsageStepError(Step(cause, advice, Action.DISABLE, name=name))
    return file


def file_of(library: Library, name: str) -> Path:
    definition = library.require(name)
    folder = library.folder_of(name)
    if paths := folder.routine_files(name):
        return folder.folder / paths[0]
    if upstream := library.upstream_of(name):
        raise UsageError(f"'{definition.name}' is only on {upstream}; pull it first")
    raise UsageError(f"'{definition.name}' is a reminder or a loop, and has no file to change")


def users_of(ctx: Context, name: str) -> list[Context]:
    """Return this project, then the others in which the name means the same personal file."""
    if not ctx.library.is_personal(name):
        return [ctx]
    others = (c for c in known_projects(ctx.store, ctx.settings) if c.project.id != ctx.project.id)
    return [ctx, *(other for other in others if other.library.is_personal(name))]


def bytes_of(library: Library, name: str) -> bytes:
    file = file_of(library, name)
    if not (file.is_file() and os.access(file, os.R_OK)):
        raise UsageError(f"{file} is not a file that can be read; fix or remove it by hand")
    if file.stat().st_size > SIZE_LIMIT:
        raise UsageError(f"the file of {name} is over 1 MB; shorten it in your own editor")
    return file.read_bytes()


def as_text(name: str, data: bytes) -> str:
    try:
        return plain_text(data.decode())
    except UnicodeError:
        raise UsageError(f"the file of {name} is not UTF-8 text; save it as UTF-8") from None


def text_of(library: Library, name: str) -> str:
    """Return the whole text or raise, since it may be written back or be the only copy."""
    return as_text(name, bytes_of(library, name))


def workflow_file(project: Project, name: str) -> Path:
    slug = re.sub(r"[^\w.-]+", "-", project.prefix + name)
    return project.top / f".github/workflows/routine-{slug}.yml"
