"""Find a run's log, and read it, also while it is being written."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.run import log
from routines_runner.store.context import Context
from routines_runner.system import paths
from routines_runner.views.lookup import routine_name

WINDOW = 128_000  # bytes


_CHUNK = 1_000_000


class LogTail:
    offset = 0

    def read(self, run: Run) -> Iterator[str]:
        """The whole lines that are new since the last call, in blocks."""
        if not (path := log.file_of(run)):
            return
        with path.open("rb") as file:
            file.seek(self.offset)
            while block := file.read(_CHUNK) + file.readline():
                if not (block := block[: block.rfind(b"\n") + 1]):
                    return
                self.offset += len(block)
                file.seek(self.offset)
                yield block.decode(errors="replace")


def run_with_log(ctx: Context, name_or_run: str, *, or_coming: bool = False) -> Run:
    """A run by its id, or a routine's latest that has a log."""
    runs = ctx.store.runs
    run = runs.get(name_or_run)
    if run is None:
        name = routine_name(ctx, name_or_run)
        coming = next_to_end(ctx, name) if or_coming else None
        run = coming or next(iter(runs.logged(ctx.project.id, name, limit=1)), None)
        if run is None:
            raise UsageError(f"{name} has no log yet; {command('trigger', name)} runs it now")
    if (run.ended or not or_coming) and not log.file_of(run):
        raise RoutinesError(f"run {run.id} has no log. It is {run.verdict}. {run.summary}".strip())
    return run


def next_to_end(ctx: Context, name: str) -> Run | None:
    coming = ctx.store.runs.unfinished(ctx.project.id, name)
    return min(coming, key=lambda run: (not run.log, run.not_before), default=None)


class Excerpt(Struct, frozen=True):
    start: int = 0
    end: int = 0
    text: str = ""


def log_file(run: Run) -> Path | None:
    """Return the log, or None if it is gone or a link has been put in its place."""
    file = log.file_of(run)
    if file is None or file.is_relative_to(paths.state_dir()):
        return file
    logs, file = file.parents[1].resolve(), file.resolve()
    return file if file.is_relative_to(logs) and file.is_file() else None


def excerpt(project: Project, run: Run, *, after: int = 0, before: int | None = None) -> Excerpt:
    """The last whole lines between two offsets. It starts later than `after` if they are many."""
    path = log_file(run)
    if path is None:
        return Excerpt(after, after)
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        end = size if before is None else min(before, size)
        start = file.seek(max(min(after, end), end - WINDOW))
        data = file.read(end - start)
    if start > after and 0 < (cut := data.find(b"\n") + 1) < len(data):
        start, data = start + cut, data[cut:]
    if before is None and not run.ended:  # its last line may be half written
        data = data[: data.rfind(b"\n") + 1]
    return Excerpt(start, start + len(data), data.decode(errors="replace"))
