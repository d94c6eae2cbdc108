"""The files that a run certainly wrote: an edit tool's path, and a redirection's target."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from pathlib import Path

from msgspec import Struct

from routines_runner.engines.reader import READING_TOOLS
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.run import tool_calls

# Codex wraps every command so.
_SHELL_IN_A_SHELL = re.compile(r"""[\w/]*sh -l?c (["'])(.*)\1""", re.DOTALL)
_REDIRECTIONS = (">", ">>", ">|", "&>", "&>>")


class Footprint(Struct, frozen=True):
    written: frozenset[Path]
    ran_programs: bool  # which may have written any other file too
    is_whole: bool  # all its other tools only read, so just a hook could have written more

    @classmethod
    def of(cls, run: Run, routine: Routine, root: Path) -> "Footprint":
        calls = tool_calls.read(run)
        names = [name for call in calls for name in call.edited]
        # Each of the routine's commands has a shell of its own, while an agent may keep one open.
        own = list(filter(None, (routine.setup, routine.command, routine.verify)))
        for command in own:
            names += _redirected([command])
        agents = [_unwrapped(call.arguments) for call in calls if call.runs_a_shell]
        names += _redirected(agents)
        if routine.worktree:
            names = [name for name in names if name.startswith("/")]
        written = frozenset(Path(os.path.normpath(root / routine.cwd / name)) for name in names)
        ran_programs = bool(own or agents or routine.mcp_config)
        are_known = all(call.edited or call.tool in READING_TOOLS for call in calls)
        return cls(written, ran_programs, is_whole=are_known and not ran_programs)

    def lacks(self, top: Path, files: Iterable[str]) -> list[str]:
        """Return those of the files below `top` that it is not known to have written."""
        written = {os.path.realpath(path) for path in self.written}
        return [file for file in files if os.path.realpath(top / file) not in written]


def _unwrapped(command: str) -> str:
    inner = _SHELL_IN_A_SHELL.fullmatch(command)
    return inner[2] if inner else command


def _redirected(commands: Iterable[str]) -> Iterator[str]:
    """Yield the files that one shell's commands redirect to.

    After a `cd`, only an absolute path is certain.
    """
    moved = False
    for command in commands:
        for word, following in pairwise(_words(command)):
            if word in ("cd", "pushd"):
                moved = True
            name = following.strip("\"'")
            if word in _REDIRECTIONS and (name.startswith("/") or not moved):
                yield name


def _words(command: str) -> list[str]:
    """Split a command into words, up to any here-document.

    The quotes stay on, so that a quoted `>` is no redirection.
    """
    lexer = shlex.shlex(command, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(takewhile(lambda word: word != "<<", lexer))
    except ValueError:  # an open quote
        return []
