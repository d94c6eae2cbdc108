"""Keep a `run` action from running a script that a run of its routine may have written.

A worktree keeps a run's edits from the checkout, but only the sandbox stops an absolute path.
"""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.store.context import Context

_WORD = re.compile(r"""[^\s;&|()<>'"`]{1,255}""")  # a file's name is no longer
_INTERPRETER = re.compile(r"(.*/)?((ba|da|z)?sh|python[\d.]*|node|ruby|perl|php|run|source|\.)")


def require_untouched(ctx: Context, routine: str, command: str) -> None:
    """Raise if a script that the command names was last changed while the routine was running."""
    for name, script in _scripts(command, ctx.project.root):
        # Unlike the time of modification, no program can set this one.
        changed_at = datetime.fromtimestamp(script.stat().st_ctime, UTC)
        if run := ctx.store.activity.running_at(ctx.project.id, routine, changed_at, ctx.now):
            fix = "restore it or, if the change is yours, save it again"
            raise RoutinesError(f"{name} was changed during run {run}; {fix}")


def _scripts(command: str, root: Path) -> Iterator[tuple[str, Path]]:
    """Yield the project's files that the command runs, itself or through an interpreter."""
    words = [word for word in _WORD.findall(command) if not word.startswith("-")]
    for before, word in pairwise(["", *words]):
        file = root / word
        is_in_the_project = file.is_relative_to(root) and file.is_file()
        if is_in_the_project and (os.access(file, os.X_OK) or _INTERPRETER.fullmatch(before)):
            yield word, file
