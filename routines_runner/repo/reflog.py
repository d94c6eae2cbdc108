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


class Way(Enum):
    MADE_HERE = auto()  # by a commit, a merge or the like, in this repository
    PUSHED = auto()  # from this repository, or in the user's name
    FETCHED = auto()  # someone else's work


class Move(Struct, frozen=True):
    way: Way
    at: datetime  # to the second


def last_move(project: Project, branch: str, tip: str) -> Move:
    """For a fetch, or where git keeps no reflog, the time is that of the commit."""
    git, is_remote = git_of(project), split_remote(project, branch)[0] is not None
    ref = f"refs/remotes/{branch}" if is_remote else HEADS + branch
    walk = ("--no-show-signature", "--walk-reflogs", "-1", "--date=unix", "--format=%gd %gs")
    line = git.ask("log", *walk, ref, "--")
    entry = _ENTRY.fullmatch(line or "")
    if entry and entry["subject"] in ("push", "update by push"):
        way, time = Way.PUSHED, entry["time"]
    elif entry and not is_remote:
        way, time = Way.MADE_HERE, entry["time"]
    else:
        time, *people = git.commits("%ct%n%an <%ae>%n%cn <%ce>", "-1", tip)[0].split("\n")
        own = Way.PUSHED if identity(project) in people else Way.FETCHED
        way = own if is_remote else Way.MADE_HERE
    return Move(way, datetime.fromtimestamp(int(time), UTC))
