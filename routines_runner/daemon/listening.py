"""Polling for `watch` and `on_commit`.

Each look compares with what the store last saw, so changes made while no daemon ran count too.
"""

import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Protocol

from routines_runner.daemon.jobs import Jobs
from routines_runner.models.switch import Switch
from routines_runner.repo.project import absence
from routines_runner.scheduling.commit_trigger import CommitListener
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.file_trigger import FileListener
from routines_runner.store.state import Store

_POLL_SECONDS = 1
_REST_FACTOR = 20  # a slow look is followed by a long rest


class Listener(Protocol):
    def look(self, ctx: Context, switch: Switch) -> None: ...


class _Post:
    def __init__(self, listener: Listener) -> None:
        self.listener, self.rests_until = listener, 0.0


class Listeners:
    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        self._store, self._context, self._jobs = store, context, jobs
        self._posts: dict[Hashable, _Post] = {}

    def poll(self) -> float:
        """Hand out the looks that are due. Returns how soon to be called again."""
        posts: dict[Hashable, _Post] = {}
        for switch in self._store.switches.listening():
            armed = ((switch.armed.watch, FileListener), (switch.armed.on_commit, CommitListener))
            for kind in (kind for wanted, kind in armed if wanted):
                key = switch.project, switch.routine, switch.enabled_at, kind
                post = posts[key] = self._posts.get(key) or _Post(kind())
                if time.monotonic() >= post.rests_until:
                    post.rests_until = float("inf")
                    self._jobs.submit(key, partial(self._look, post, switch))
        self._posts = posts
        return _POLL_SECONDS / 2 if posts else float("inf")

    def _look(self, post: _Post, switch: Switch) -> None:
        started = time.thread_time()
        try:
            if (ctx := self._context(switch.project)) and not absence(ctx.project):
                post.listener.look(ctx, switch)
        finally:
            rest = max(_POLL_SECONDS, _REST_FACTOR * (time.thread_time() - started))
            post.rests_until = time.monotonic() + rest
