"""Find tasks and write them as routines. Nothing is overwritten, and nothing is enabled."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from routines_runner.convert.importers import claude, workflows
from routines_runner.convert.importers.task import Task
from routines_runner.definition.document import compose
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Problem
from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.operations import routine_files
from routines_runner.store.context import Context
from routines_runner.system.text import clean
from routines_runner.views import drafts, files
from routines_runner.views.report import Report

_IN_A_FOLDER = (
    # Claude Desktop
    "SKILL.md",
    "*/SKILL.md",
    "scheduled-tasks/*/SKILL.md",
    ".claude/scheduled-tasks/*/SKILL.md",
    # Claude Code
    "scheduled_tasks.json",
    ".claude/scheduled_tasks.json",
    # GitHub Agentic Workflows
    "*.md",
    "workflows/*.md",
    ".github/workflows/*.md",
)
_LIMITS = ("permissions", "sandbox", "worktree", "paths", "base")  # without which it would get more


class Imported(Struct, frozen=True, kw_only=True):
    source: str
    name: str | None = None
    file: str | None = None
    lost: list[str] = []
    notes: list[str] = []
    skipped: str | None = None  # why it was left alone
    error: str | None = None  # why it could not be converted


def import_tasks(ctx: Context, path: Path | None) -> Report[list[Imported]]:
    """Import from a file or a folder, or else from the usual places."""
    if path and not path.exists():
        raise UsageError(f"there is no {path}; name a file or a folder")
    sources = _files_at(path) if path else _usual_files(ctx.project.root)
    results: list[Imported] = []
    for file in sources:
        results += _import_file(ctx, file, was_named=path is not None)
    if path and not results:
        raise UsageError(
            f"{path} holds no task; give a task's SKILL.md, a scheduled_tasks.json, "
            "or an agentic workflow's Markdown file, which has `on` in its frontmatter"
        )
    errors = [f"Error: {result.source}: {result.error}" for result in results if result.error]
    return Report(results, list(_describe(results)), warnings=errors, failed=bool(errors))


def _import_file(ctx: Context, file: Path, *, was_named: bool) -> Iterator[Imported]:
    source = clean(str(file))  # a name on disk need not be UTF-8
    try:
        tasks = list(_read(file, ctx.project))
    except (UsageError, OSError) as error:
        yield Imported(source=source, error=str(error))
        return
    for task in tasks:
        if task.other_project and not was_named:
            why = f"it belongs to {task.other_project}; name its file to import it here"
            yield Imported(source=source, name=task.name, skipped=why)
        else:
            yield _write(ctx.at(ctx.now), task, source)  # which sees the files written so far


def _describe(results: list[Imported]) -> Iterator[str]:
    if not results:
        yield "There is nothing to import in the usual places; give a file or a folder."
    for result in results:
        if result.file:
            yield f"Wrote {os.path.relpath(result.file)} from {result.source}."
            for lost in result.lost:
                yield f"  Not carried over: {lost}"
            for note in result.notes:
                yield f"  Note: {note}"
        elif result.skipped:
            yield f"Skipped {result.name}: {result.skipped}."
    if any(result.file for result in results):
        yield "All are off. Read each, and stop the original before `routines enable NAME`."


def _files_at(path: Path) -> list[Path]:
    path = Path(os.path.normpath(path.absolute()))  # a task may be named after its folder
    if not path.is_dir():
        return [path]
    found = (file for pattern in _IN_A_FOLDER for file in sorted(path.glob(pattern)))
    return list(dict.fromkeys(found))


def _usual_files(root: Path) -> list[Path]:
    config = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return [
        *root.glob(".claude/scheduled_tasks.json"),
        *sorted(root.glob(".github/workflows/*.md")),
        *sorted(config.glob("scheduled-tasks/*/SKILL.md")),
    ]


def _read(file: Path, project: Project) -> Iterator[Task]:
    if file.suffix.lower() == ".json":
        yield from claude.read_code_tasks(file)
    elif file.name.lower() == "skill.md":
        yield claude.read_desktop_task(file, project.root)
    elif task := workflows.read_workflow(file, project):
        yield task


def _write(ctx: Context, task: Task, source: str) -> Imported:
    if existing := ctx.library.on_disk(task.name):
        return Imported(source=source, name=task.name, skipped=f"{existing.file} exists")
    try:
        [file] = routine_files.add(ctx, {task.name: _valid_text(ctx, task)})
    except UsageError as error:
        return Imported(source=source, name=task.name, error=str(error))
    return Imported(source=source, name=task.name, file=str(file), lost=task.lost, notes=task.notes)


def _valid_text(ctx: Context, task: Task) -> str:
    """Compose the routine's text. A key that would be an error is left out, and noted as lost."""
    file = files.file_for(ctx.library, task.name)
    while True:
        text = compose(task.keys, task.prompt)
        definition = drafts.definition_of(ctx, file, text)
        if not definition.errors:
            return text
        error = definition.errors[0]
        key = _key_at_fault(definition, error)
        if key not in task.keys or key in _LIMITS:
            raise UsageError(error.message)
        del task.keys[key]
        cause = error.message.removeprefix(f"{key}: ")
        task.lost.append(f"`{key}`: {cause.removesuffix('; remove the key')}")


def _key_at_fault(definition: Definition, error: Problem) -> str | None:
    for key, place in definition.places.items():
        if place.line == error.line:
            return key
    return None
