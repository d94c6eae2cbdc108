"""Rewrite each project's `REGISTRY.md` when it is out of date."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import Struct

from routines_runner.daemon.jobs import Jobs
from routines_runner.daemon.routine_watcher import RoutineWatcher
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.registry import is_out_of_date, refresh
from routines_runner.store.context import Context
from routines_runner.store.state import Store

# In seconds. While runs start and end in a rush, they need the processor more.
_CALM = 0.5
_PATIENCE = 5


class _Registry(Struct):
    """What is known of one project's registry. The times are on the monotonic clock."""

    surroundings: object = None  # the files, the holds and the pause that it shows
    revision: int | None = None  # of the project's stored state
    revised_at: float = 0
    stale_since: float | None = None

    def note_revision(self, revision: int, now: float) -> None:
        if revision == self.revision:
            return
        self.revision = revision
        self.revised_at = now
        if self.stale_since is None:
            self.stale_since = now

    def is_due(self, surroundings: object, now: float) -> bool:
        """Whether to rewrite it. New surroundings show at once, a new revision after a lull."""
        if surroundings != self.surroundings:
            return True
        if self.stale_since is None:
            return False
        return now - self.revised_at >= _CALM or now - self.stale_since > _PATIENCE


class Registries:
    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        self._store = store
        self._context = context
        self._jobs = jobs
        self._registries: dict[str, _Registry] = {}
        self._shown: dict[str, object] = {}  # the surroundings that each was last written with
        self._watcher = RoutineWatcher()
        self._watcher.start()

    def poll(self, now: datetime) -> float:
        """Hand out the rewrites that are due, and return how soon to be called again."""
        revisions = self._store.projects.revisions()
        if revisions.keys() != self._registries.keys():
            known = self._registries
            self._registries = {project: known.get(project, _Registry()) for project in revisions}
            self._watcher.projects = self._store.projects.all()
        holds = self._store.holds.active(now)
        pause = describe_pause(self._store)
        for project, files in self._watcher.fingerprints.items():
            registry = self._registries.get(project)
            if registry is None:
                continue
            surroundings = (files, holds, pause)
            registry.note_revision(revisions[project], time.monotonic())
            if registry.is_due(surroundings, time.monotonic()):
                registry.surroundings = surroundings
                registry.stale_since = None
                self._jobs.submit(project, partial(self._refresh, project, surroundings))
        if any(registry.stale_since for registry in self._registries.values()):
            return _CALM
        return float("inf")

    def _refresh(self, project: str, surroundings: object) -> None:
        """Rewrite it, unless the command that changed the project has done so already."""
        ctx = self._context(project)
        if ctx is None:
            return
        if surroundings != self._shown.get(project) or is_out_of_date(self._store, ctx.project):
            refresh(ctx)
            self._shown[project] = surroundings
