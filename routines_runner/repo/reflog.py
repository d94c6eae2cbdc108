"""When and how a branch came to be where it is."""

import re
from datetime import UTC, datetime
from enum import Enum, auto

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo.branches import HEADS
from routines_runner.repo.commits import identity
from routines_runner.repo.git import git_of
from routines_runner.repo.remotes import split_remote

_ENTRY = re.compile(r".*@\{(?P<time>\d+)\} (?P<subject>.*)")
_WALK = ("--no-show-signature", "--walk-reflogs", "--date=unix", "--format=%gd %gs")
_PUSHES = ("push", "update by push")


class Way(Enum):
    MADE_HERE = auto()  # by a commit, a merge or the like, in this repository
    PUSHED = auto()  # from this repository, or in the user's name
    FETCHED = auto()  # someone else's work


class Move(Struct, frozen=True):
    way: Way
    at: datetime  # to the second


def last_move(project: Project, branch: str, tip: str) -> Move:
    """Return how it reached its tip. For a fetch, or with no reflog, the time is the commit's."""
    git = git_of(project)
    is_remote = split_remote(project, branch)[0] is not None
    ref = f"refs/remotes/{branch}" if is_remote else HEADS + branch
    entry = _ENTRY.fullmatch(git.ask("log", *_WALK, "-1", ref, "--") or "")
    if entry and entry["subject"] in _PUSHES:
        return _move(Way.PUSHED, entry["time"])
    if entry and not is_remote:
        return _move(Way.MADE_HERE, entry["time"])
    time, *people = git.commits("%ct%n%an <%ae>%n%cn <%ce>", "-1", tip)[0].split("\n")
    if not is_remote:
        return _move(Way.MADE_HERE, time)
    if identity(project) in people:
        return _move(Way.PUSHED, time)
    return _move(Way.FETCHED, time)


def _move(way: Way, timestamp: str) -> Move:
    return Move(way, datetime.fromtimestamp(int(timestamp), UTC))


def was_pushed_since(project: Project, branch: str, moment: datetime) -> bool:
    """Whether this repository has pushed to a remote's branch, whatever it has fetched after."""
    log = git_of(project).ask("log", *_WALK, f"refs/remotes/{branch}", "--") or ""
    pushes = (entry for entry in _ENTRY.finditer(log) if entry["subject"] in _PUSHES)
    return any(int(entry["time"]) >= int(moment.timestamp()) for entry in pushes)
