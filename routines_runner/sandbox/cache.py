"""The folders that sandboxed runs keep from one run to the next, and who may write in them.

What is in a cache will be run, so a run must not fill one that a more trusted run uses. Routines
with the same `setup` share a cache, which only that `setup` fills, and only on reviewed code. Every
other step gets a copy, which is thrown away. A routine with no `setup` has a cache to itself.
"""

import hashlib
import shlex
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.plan import RunPlan
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.sandbox import tool_home
from routines_runner.sandbox.policy import Policy
from routines_runner.system import paths
from routines_runner.system.files import remove_tree

_AREA = "sandbox-caches"
_OWN = "@own"
_FROM_OUTSIDE = "@outside"
_ENGINE = ""


class Cache(Struct, frozen=True):
    """The kept folder that an attempt is given."""

    name: str
    first_step_fills: bool = False
    later_steps_fill: bool = False


def of(plan: RunPlan) -> Cache | None:
    """Return the attempt's cache, or None if it begins with an empty one and keeps nothing."""
    routine = plan.routine
    ending = _FROM_OUTSIDE if _comes_from_outside(plan.run) else _OWN
    if routine.setup and plan.start:
        if _keeps_no_downloads(plan) or not _is_reviewed(plan.run, plan.start):
            return Cache(_shared_name(plan) + _OWN)
        return Cache(_shared_name(plan) + ending, first_step_fills=True)
    if plan.is_disposable:
        return None
    return Cache(routine.name + ending, first_step_fills=True, later_steps_fill=True)


def _keeps_no_downloads(plan: RunPlan) -> bool:
    trial = plan.run.request.trial
    return plan.is_disposable and not (trial and trial.fills_cache)


def _comes_from_outside(run: Run) -> bool:
    """Return whether somebody other than the owner may have had a say in what the run is given."""
    request = run.request
    return run.traits.is_event or bool(request.payload or request.start_commit)


def _is_reviewed(run: Run, start: Start) -> bool:
    """Return whether the worktree has the base's code, and nothing else."""
    request = run.request
    return not any([request.start_commit, request.work_to_resume, start.carried, start.unfinished])


def _shared_name(plan: RunPlan) -> str:
    """Return a name that routines share if their `setup` runs the same code with the same means."""
    routine = plan.routine
    code = [routine.setup, routine.base, routine.cwd, routine.copy]
    means = [routine.env, routine.secrets, routine.sandbox]
    encoded = msgspec.json.encode([code, means], order="sorted")
    return "@" + hashlib.sha256(encoded).hexdigest()[:16]


class Access:
    """Gives each step of an attempt the cache or the attempt's copy of it, always at `place`."""

    def __init__(self, plan: RunPlan, place: Path) -> None:
        self.place = place
        self._cache = of(plan)
        self._folder = None
        self._is_first_step = True
        self._is_copied = False
        if self._cache:
            self._folder = use(plan.project, self._cache.name)
            place.symlink_to(self._folder)

    def open_to_next_step(self, policy: Policy) -> tuple[Policy, list[str]]:
        """Return the step's policy, and the shell lines to run inside before it.

        The copy is made inside, where no link that another run puts in the cache leads out.
        """
        lines = []
        if self._folder and self._next_step_fills():
            policy = replace(policy, writable=[*policy.writable, self._folder])
        elif self._folder:
            # What `setup` has installed may lead to the cache itself.
            policy = replace(policy, readable=[*policy.readable, self._folder])
            if not self._is_copied:
                lines.append(_shell("rm", "-f", self.place))
                lines.append(_shell("cp", "-a", self._folder, self.place))
                self._is_copied = True
        self._is_first_step = False
        lines.append(_shell("mkdir", "-p", *tool_home.folders_in(self.place)))
        return policy, lines

    def _next_step_fills(self) -> bool:
        assert self._cache
        if self._is_first_step:
            return self._cache.first_step_fills
        return self._cache.later_steps_fill


def _shell(*words: str | Path) -> str:
    return f"command -p {shlex.join(map(str, words))}"


def use(project: Project, name: str) -> Path:
    """Return a cache's folder, which is created if need be, and note that it is in use.

    The one that has just a routine's name is for its engine's sessions.
    """
    folder = paths.state_folder(_AREA).resolve() / project.id / name
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    return folder


def rename(project: Project, old: str, new: str) -> None:
    folder = _caches_of(project)
    for ending in (_ENGINE, _OWN, _FROM_OUTSIDE):
        with suppress(OSError):  # it has none, or has one by the new name already
            (folder / (old + ending)).rename(folder / (new + ending))


def move_all(former: Project, project: Project) -> None:
    """Give a project the caches that it had before it moved, unless it has new ones already."""
    with suppress(OSError):
        _caches_of(former).rename(_caches_of(project))
    remove_all(former)


def remove_all(project: Project) -> None:
    remove_tree(_caches_of(project))


def _caches_of(project: Project) -> Path:
    return paths.state_dir() / _AREA / project.id


def remove_unused(since: datetime) -> None:
    for folder in (paths.state_dir() / _AREA).glob("*/*"):
        with suppress(OSError):
            if folder.stat().st_mtime < since.timestamp():
                remove_tree(folder)
