"""Create and rewrite routine files. None of this enables anything."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.line_ends import encoded_like
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Problem
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, command
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.system import locks, paths
from routines_runner.system.files import write_atomically
from routines_runner.views import drafts
from routines_runner.views.effects import Effect, effect_of
from routines_runner.views.files import bytes_of, file_for, file_of, name_at, users_of
from routines_runner.views.lookup import project_label
from routines_runner.views.pages import editor
from routines_runner.views.pages.editor import GONE, open_again
from routines_runner.views.report import Report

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


class Saved(Struct, frozen=True):
    definition: Definition
    effect: Effect
    advice: list[str]  # what must happen before automatic runs follow the text


def create(ctx: Context, name: str, text: str) -> Report[Saved]:
    """Write a new routine, unless the text has an error."""
    definition = drafts.definition_of(ctx, file_for(ctx.library, name), text)
    definition.valid()
    add(ctx, {name: text})
    return _saved(registered(ctx), definition)


def update(ctx: Context, name: str, text: str) -> Report[Saved]:
    """Replace a routine's text, unless the new one has an error."""
    definition = drafts.definition_of(ctx, file_of(ctx.library, name), text)
    definition.valid()
    replace(ctx, name, text)
    return _saved(registered(ctx), definition)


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
    file = file_to_change(ctx, name)
    old = bytes_of(ctx.library, name)
    target = file.resolve()
    folder = ctx.library.folder_of(name).folder.resolve()
    if not any(map(target.is_relative_to, (ctx.project.root, folder))):
        raise UsageError(f"{file} links to a file outside the project; edit that one by hand")
    mode = target.stat().st_mode & 0o777
    write_atomically(target, encoded_like(old, text), mode=mode, durable=True)


def save(
    ctx: Context, name: str, text: str, version: str | None
) -> tuple[drafts.Checked, Report[Saved]]:
    """Save the editor's text. `version` is that of the file it opened, or None if it is new."""
    file = editor.file_for(ctx.library, name, is_new=version is None)
    review = drafts.review(ctx, file, text)  # before the lock, as it can take seconds
    if version is None:
        review.require_valid()
        add(ctx, {name: text})
    else:
        with locks.locked(paths.state_folder() / "editor.lock"):
            on_disk = open_again(ctx.at(ctx.now).library, name)
            if on_disk.version != version and on_disk.text != text:
                cause = f"{on_disk.file} changed on disk after you opened it"
                raise UsageError(f"{cause}; nothing is saved")
            review.require_valid()
            if on_disk.version == GONE:
                write_new(file, text)
            else:
                replace(ctx, name, text)
    return review, _saved(ctx, review.definition, review.problems)


def _saved(ctx: Context, definition: Definition, problems: Sequence[Problem] = ()) -> Report[Saved]:
    ctx = ctx.at(ctx.now)
    effect = effect_of(ctx, definition)
    advice = list(_advice(ctx, definition.name, effect))
    warnings = [str(problem) for problem in problems or definition.problems]
    lines = [f"Saved {definition.file}.", *advice]
    return Report(Saved(definition, effect, advice), lines, warnings=warnings)


def _advice(ctx: Context, name: str, effect: Effect) -> Iterator[str]:
    unapplied = [advice for advice in (effect.drift, effect.excess) if advice]
    for advice in unapplied:
        yield f"{advice[0].upper()}{advice[1:]}."
    if ctx.library.folder_of(name).personal:
        known = ctx.store.projects.all()
        others = [user for user in users_of(ctx, name)[1:] if user.enabled_switch(name)]
        if others:
            labels = ", ".join(project_label(other.project, known) for other in others)
            yield f"It is on in {labels} too, where it has a switch of its own."
    elif effect.awaits and not unapplied:
        yield f"Automatic runs use this text once {effect.awaits}."
    elif ctx.project.git_dir:
        yield "Commit it when you are ready."
    if not effect.is_on:
        yield "It is off until you switch it on."
