"""Writing routine files. None of this arms anything."""

from pathlib import Path

from routines_runner.definition.library import Library
from routines_runner.definition.sources import is_routine, name_of
from routines_runner.errors import UsageError
from routines_runner.system.text import one_line

_LONGEST_NAME = 200  # in bytes; it is also the name of a folder of logs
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


def file_for(library: Library, name: str) -> Path:
    """Where a new routine of this name belongs. Raises if it cannot have that name."""
    path = f"{name.removesuffix('.md')}.md"
    parts = path.removesuffix(".md").split("/")
    plain = all(part and part == one_line(part) and part[0] != "-" for part in parts)
    if not (plain and is_routine(path) and len(path.encode(errors="replace")) <= _LONGEST_NAME):
        raise UsageError(
            f"'{one_line(name, 60)}' cannot name a routine; use a short name such as "
            "nightly-review, not README and not starting with -, _ or ."
        )
    if existing := library.on_disk(name_of(path)):
        raise UsageError(f"{existing.file} exists already; edit it, or choose another name")
    return library.project.routines / path


def create(library: Library, name: str, text: str = STARTER) -> Path:
    file = file_for(library, name)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as new:
        new.write(text)
    return file
