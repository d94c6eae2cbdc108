"""Poll for `watch` and `on_commit`.

A poll compares with the store's mark, so it also sees what changed with no daemon up.
"""

import time
from collections.abc import Callable, Hashable
from functools import partial

from routines_runner.daemon.jobs import Jobs
from routines_runner.models.switch import Switch
from routines_runner.repo.project import absence
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.triggers.commit import CommitPoller
from routines_runner.triggers.polling import POLL_SECONDS, Poller
from routines_runner.triggers.watch import FilePoller


def pollers_of(switch: Switch) -> list[type[Poller]]:
    return [poller for poller in (FilePoller, CommitPoller) if getattr(switch.armed, poller.key)]


class PollSchedule:
    """Keeps a poller for each polled trigger of each enabled routine, and runs it when due."""

    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        self._store = store
        self._context = context
        self._jobs = jobs
        self._pollers: dict[Hashable, Poller] = {}

    def poll(self) -> float:
        """Submit the polls that are due, and return how soon to be called again."""
        still_wanted: dict[Hashable, Poller] = {}
        for switch in self._store.switches.polled():
            for poller_class in pollers_of(switch):
                key = (switch.project, switch.routine, switch.enabled_at, poller_class)
                poller = self._pollers.get(key) or poller_class()
                still_wanted[key] = poller
                if time.monotonic() >= poller.next_poll_at:
                    poller.next_poll_at = float("inf")  # until this poll has ended
                    self._jobs.submit(key, partial(self._poll_one, poller, switch))
        self._pollers = still_wanted
        return POLL_SECONDS / 2 if self._pollers else float("inf")

    def _poll_one(self, poller: Poller, switch: Switch) -> None:
        started = time.thread_time()
        try:
            ctx = self._context(switch.project)
            if ctx and not absence(ctx.project):
                poller.poll(ctx, switch)
        finally:
            rest = poller.rest_after(time.thread_time() - started)
            poller.next_poll_at = time.monotonic() + rest
