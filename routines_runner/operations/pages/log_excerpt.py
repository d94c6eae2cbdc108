"""Read a bounded piece of a run's log, however long the log is."""

import os
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.models.runs import Run

WINDOW = 128_000  # bytes


class Excerpt(Struct, frozen=True):
    start: int = 0
    end: int = 0
    text: str = ""


def log_file(project: Project, run: Run) -> Path | None:
    """None too if a link to something else has been put in its place."""
    file = Path(run.log).resolve() if run.log else None
    inside = file and file.is_relative_to(project.logs.resolve()) and file.is_file()
    return file if inside else None


def excerpt(project: Project, run: Run, *, after: int = 0, before: int | None = None) -> Excerpt:
    """The last whole lines between two offsets. It starts later than `after` if they are many."""
    path = log_file(project, run)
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
