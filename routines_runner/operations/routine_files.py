"""Create, read and rewrite routine files. None of this enables anything."""

import os
from collections.abc import Mapping
from pathlib import Path

from routines_runner.definition.library import Library
from routines_runner.definition.line_ends import encoded_like, plain_text
from routines_runner.definition.naming import path_for
from routines_runner.definition.sources import SIZE_LIMIT, Folder, folded, name_of
from routines_runner.errors import UsageError, command
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import known_projects
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically

STARTER = """\
---
description: Say in one line what this does
# When it runs once it is enabled: 30m, hourly, weekdays:09:00, "0 2 * * *" or on-demand.
frequency: daily:09:00
model: sonnet
# read-only, edit or full. Most shell commands also need `allowed_tools`, such as Bash(pytest *).
permissions: edit
# It works in a fresh copy, and what it changes waits on a branch for your review.
worktree: true
# The most that one run may cost, in US dollars.
budget: 2
---
Summarise the commits of the last 24 hours in three bullet points. Change nothing.
"""


def with_files_from(ctx: Context, folder: Path) -> Context:
    """The project as it would be with another routines folder, such as a linked worktree's."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; name the one that holds the routine files")
    ctx = ctx.at(ctx.now)
    ctx.library.disk = Folder(folder, ctx.library.disk.origin, str(folder))
    return ctx


def name_at(library: Library, file: Path) -> str:
    return name_of(str(file.relative_to(library.project.routines)))


def file_for(library: Library, name: str) -> Path:
    """Where a new routine of this name belongs. Raises if it cannot have that name."""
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


def add(ctx: Context, texts: Mapping[str, str]) -> list[Path]:
    """Create routines by name, switched off. If one name cannot be used, none is written."""
    armed = {folded(s.routine) for s in ctx.store.switches.of_project(ctx.project.id) if s.enabled}
    files = {file_for(ctx.library, name): text for name, text in texts.items()}
    for file in files:
        if folded(name := name_at(ctx.library, file)) in armed:
            raise UsageError(
                f"an earlier routine named '{name}' is still switched on, and would run this one; "
                f"run {command('disable', name)} first, or choose another name"
            )
    for file, text in files.items():
        write_new(file, text)
    return list(files)


def write_new(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as new:
        new.write(text)


def file_of(library: Library, name: str) -> Path:
    definition, folder = library.require(name), library.folder_of(name)
    if paths := folder.routine_files(name):
        return folder.folder / paths[0]
    if upstream := library.upstream_of(name):
        raise UsageError(f"'{definition.name}' is only on {upstream}; pull it first")
    raise UsageError(f"'{definition.name}' is a reminder or a loop, and has no file to change")


def file_to_change(ctx: Context, name: str) -> Path:
    if ctx.library.folder_of(name).personal:  # a run is about one project, and this is of all
        require_a_person(ctx.store, "change a personal routine")
    return file_of(ctx.library, name)


def users_of(ctx: Context, name: str) -> list[Context]:
    """This project, and then the others in which the name means the same personal file."""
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
    """All of it or an error, since it may be written back or be the only copy."""
    return as_text(name, bytes_of(library, name))


def replace(ctx: Context, name: str, text: str) -> None:
    """Write a routine's file anew. It keeps its line ends, its mark and its mode."""
    file, old = file_to_change(ctx, name), bytes_of(ctx.library, name)
    target, folder = file.resolve(), ctx.library.folder_of(name).folder.resolve()
    if not any(map(target.is_relative_to, (ctx.project.root, folder))):
        raise UsageError(f"{file} links to a file outside the project; edit that one by hand")
    mode = target.stat().st_mode & 0o777
    write_atomically(target, encoded_like(old, text), mode=mode, durable=True)
