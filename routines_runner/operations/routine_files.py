"""Create, read and rewrite routine files. None of this enables anything."""

from collections.abc import Mapping
from pathlib import Path

from routines_runner.definition.line_ends import encoded_like
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, command
from routines_runner.operations import routine_files
from routines_runner.operations.authority import require_a_person
from routines_runner.store.context import Context
from routines_runner.system import locks, paths
from routines_runner.system.files import write_atomically
from routines_runner.views import drafts
from routines_runner.views.files import bytes_of, file_for, file_of, name_at
from routines_runner.views.pages import editor
from routines_runner.views.pages.editor import GONE, open_again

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


def file_to_change(ctx: Context, name: str) -> Path:
    if ctx.library.folder_of(name).personal:  # a run is about one project, and this is of all
        require_a_person(ctx.store, "change a personal routine")
    return file_of(ctx.library, name)


def replace(ctx: Context, name: str, text: str) -> None:
    """Write a routine's file anew. It keeps its line ends, its mark and its mode."""
    file, old = file_to_change(ctx, name), bytes_of(ctx.library, name)
    target, folder = file.resolve(), ctx.library.folder_of(name).folder.resolve()
    if not any(map(target.is_relative_to, (ctx.project.root, folder))):
        raise UsageError(f"{file} links to a file outside the project; edit that one by hand")
    mode = target.stat().st_mode & 0o777
    write_atomically(target, encoded_like(old, text), mode=mode, durable=True)


def save(ctx: Context, name: str, text: str, version: str | None) -> drafts.Review:
    """`version` is that of the file that the person has seen, or None for a new one."""
    file = editor.file_for(ctx.library, name, is_new=version is None)
    reviewed = drafts.review(ctx, file, text)  # first, as it can take seconds
    if version is None:
        reviewed.require_valid()
        routine_files.add(ctx, {name: text})
        return reviewed
    with locks.locked(paths.state_folder() / "editor.lock"):
        on_disk = open_again(ctx.at(ctx.now).library, name)
        if on_disk.version != version and on_disk.text != text:
            raise UsageError(
                f"{on_disk.file} changed on disk after you opened it; nothing is saved"
            )
        reviewed.require_valid()
        if on_disk.version == GONE:
            routine_files.write_new(file, text)
        else:
            routine_files.replace(ctx, name, text)
    return reviewed
