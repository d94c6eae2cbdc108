"""Rewrite each project's `REGISTRY.md` when it is out of date."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import Struct

from routines_runner.daemon.jobs import Jobs
from routines_runner.daemon.routine_watcher import RoutineWatcher
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.registry import refresh
from routines_runner.store.context import Context
from routines_runner.store.state import Store

# In seconds. While runs start and end in a rush, they need the processor more.
_CALM = 0.5
_PATIENCE = 5


class _Registry(Struct):
    setting: object = None  # the files, the holds and the pause that it shows
    revision: int | None = None
    stale_since: float | None = None
    changed_at: float = 0


class Registries:
    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        self._store, self._context, self._jobs = store, context, jobs
        self._registries: dict[str, _Registry] = {}
        self._watcher = RoutineWatcher()
        self._watcher.start()

    def poll(self, now: datetime) -> float:
        """Hand out the rewrites that are due. Returns how soon to be called again."""
        store, revisions = self._store, self._store.projects.revisions()
        if revisions.keys() != self._registries.keys():
            self._registries = {p: self._registries.get(p) or _Registry() for p in revisions}
            self._watcher.projects = store.projects.all()
        shared = store.holds.active(now), describe_pause(store)
        for project, files in self._watcher.fingerprints.items():
            registry = self._registries.get(project)
            if registry and _is_due(registry, (files, shared), revisions[project]):
                self._jobs.submit(project, partial(self._refresh, project))
        waiting = any(registry.stale_since for registry in self._registries.values())
        return _CALM if waiting else float("inf")

    def _refresh(self, project: str) -> None:
        if ctx := self._context(project):
            refresh(ctx)


def _is_due(registry: _Registry, setting: object, revision: int) -> bool:
    now = time.monotonic()
    if revision != registry.revision:
        registry.revision, registry.changed_at = revision, now
        registry.stale_since = registry.stale_since or now
    stale_since = registry.stale_since
    waited = stale_since and (now - registry.changed_at >= _CALM or now - stale_since > _PATIENCE)
    if setting == registry.setting and not waited:
        return False
    registry.setting, registry.stale_since = setting, None
    return True
