"""Find the paths that a worktree routine's commands need, and that only the checkout has."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.repo.git import git_of
from routines_runner.system import globs

# A relative path, with what comes before it if that makes it a file to write or to look for.
_WORD = re.compile(
    r"""(?P<not_needed>>\s*|\s(?:-[oefd]|--out\S*)\s+|\b(?:rm|mkdir|touch|tee)\s[^;&|\n]*?)?"""
    r"""(?<![^\s;&|('">])(?P<path>[\w.][\w.@+/-]*)(?![^\s;&|)'"])"""
)
_STARTS_A_COMMAND = re.compile(r"(^|[;&|(\n])\s*$")
_MAY_MAKE_FILES = re.compile(r"\b(install|sync|ci|build|make|venv|cd)\s|\.sh\b")


def unprovided(project: Project, routine: Routine) -> Iterator[tuple[str, str]]:
    """Yield the key of each such command, with the first ignored path that nothing provides."""
    commands = {"setup": routine.setup}
    if not routine.setup:  # which may make anything
        commands = {"command": routine.command, "verify": routine.verify}
    earlier = ""
    for key, command in commands.items():
        for path in _needed(project, routine, command or "", earlier):
            if _is_ignored(project, routine, path):
                yield key, path
                break
        earlier += f"{command or ''}\n"


def _needed(project: Project, routine: Routine, command: str, earlier: str) -> Iterator[str]:
    """Yield the programs and the checkout's files that it names, unless something provides them."""
    for word in _WORD.finditer(command):
        path = os.path.normpath(word["path"])
        before = command[: word.start("path")]
        is_a_program = "/" in word["path"] and _STARTS_A_COMMAND.search(before)
        looks_like_a_path = "." in path or "/" in path
        is_there = looks_like_a_path and os.path.lexists(project.root / routine.cwd / path)
        if word["not_needed"] or not (is_a_program or is_there):
            continue
        top = path.partition("/")[0]
        may_be_made = top in earlier + before or _MAY_MAKE_FILES.search(earlier + before)
        if not (may_be_made or _may_be_copied(routine, path)):
            yield path


def _may_be_copied(routine: Routine, path: str) -> bool:
    place = PurePosixPath(os.path.normpath(f"{routine.cwd}/{path}"))
    places = [str(place), *map(str, place.parents)]
    has_a_part = any(PurePosixPath(name).is_relative_to(place) for name in routine.copy)
    return has_a_part or bool(globs.matching(places, routine.copy))


def _is_ignored(project: Project, routine: Routine, path: str) -> bool:
    place = project.root / routine.cwd / path
    return git_of(project).run("check-ignore", "-q", "--", str(place)).returncode == 0
