"""Read a bounded piece of a run's log, however long the log is."""

import os
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.run import log
from routines_runner.system import paths

WINDOW = 128_000  # bytes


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
