"""Keeping each project's registry current.

A watcher goes deaf when its folder is deleted and made again, as a checkout does. So an event is
only a cue to look at the files and to watch afresh, and a slow timer looks as well.
"""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import watchfiles

from routines_runner.daemon.jobs import Jobs
from routines_runner.models.project import Project
from routines_runner.scheduling.allocation import pause_of
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.overview import refresh_registry
from routines_runner.store.state import Store
from routines_runner.system import clock

_STEP_MILLISECONDS = 400
_RESCAN_SECONDS = 120


class RegistryKeeper(threading.Thread):
    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        super().__init__(daemon=True)
        self._store, self._context, self._jobs = store, context, jobs
        self._files: dict[str, int] = {}
        self._shown: dict[str, object] = {}

    def run(self) -> None:
        while True:
            self._jobs.guarded("registries", self._watch)
            time.sleep(0.1)

    def _watch(self) -> None:
        """Until something changes that may call for other folders to be watched."""
        projects = self._store.projects.all()
        self._scan(projects)
        self._refresh_stale()
        deadline, armed = time.monotonic() + _RESCAN_SECONDS, False
        with closing(_events(projects)) as events:
            for changed in events:
                if changed or time.monotonic() > deadline:
                    return
                if not armed:  # what changed before the watch began made no event
                    self._scan(projects)
                    armed = True
                if self._refresh_stale() != {project.id for project in projects}:
                    return

    def _scan(self, projects: list[Project]) -> None:
        self._files = {project.id: _fingerprint(project.routines) for project in projects}

    def _refresh_stale(self) -> set[str]:
        """Returns the ids of all projects."""
        store = self._store
        shared = store.holds.active(clock.now()), pause_of(store)
        revisions = store.projects.revisions()
        for project, revision in revisions.items():
            state = revision, self._files.get(project), shared
            if self._shown.get(project) != state:
                self._shown[project] = state
                self._jobs.submit(("registry", project), partial(self._refresh, project))
        return set(revisions)

    def _refresh(self, project: str) -> None:
        if ctx := self._context(project):
            refresh_registry(ctx)


def _events(projects: list[Project]) -> Generator[bool, None, None]:
    """Whether anything changed, about once a second."""
    folders = [folder for project in projects for folder in _folders_of(project)]
    if folders:
        with suppress(OSError, RuntimeError):  # a folder went just now, or no watch is left
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,  # it would hold back the timeouts while other files change
                recursive=False,
                step=_STEP_MILLISECONDS,
                debounce=_STEP_MILLISECONDS,
                rust_timeout=2 * _STEP_MILLISECONDS,
                yield_on_timeout=True,
            ):
                yield any(_concerns_routines(path) for _, path in changes)
    time.sleep(1)
    yield True


def _concerns_routines(path: str) -> bool:
    return path.endswith("/.claude") or "/.claude/routines" in path


def _folders_of(project: Project) -> list[Path]:
    """Those above the routines as well, to see the folder come and go."""
    above = [folder for folder in (project.root, project.routines.parent) if folder.is_dir()]
    return above + [Path(folder) for folder, _, _ in os.walk(project.routines)]


def _fingerprint(folder: Path) -> int:
    stamps = []
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116  (a thousand Path objects cost more)
                stamps.append((path, status.st_ctime_ns, status.st_size))
    return hash(frozenset(stamps))
