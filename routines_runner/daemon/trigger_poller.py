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
    def __init__(self, store: Store, context: Callable[[str], Context | None], jobs: Jobs) -> None:
        self._store, self._context, self._jobs = store, context, jobs
        self._pollers: dict[Hashable, Poller] = {}

    def poll(self) -> float:
        """Submit the polls that are due, and return how soon to be called again."""
        switches = self._store.switches.polled()
        earlier, self._pollers = self._pollers, {}
        for switch in switches:
            for kind in pollers_of(switch):
                key = switch.project, switch.routine, switch.enabled_at, kind
                poller = self._pollers[key] = earlier.get(key) or kind()
                if time.monotonic() >= poller.next_poll_at:
                    poller.next_poll_at = float("inf")
                    self._jobs.submit(key, partial(self._poll_one, poller, switch))
        return POLL_SECONDS / 2 if self._pollers else float("inf")

    def _poll_one(self, poller: Poller, switch: Switch) -> None:
        started = time.thread_time()
        try:
            if (ctx := self._context(switch.project)) and not absence(ctx.project):
                poller.poll(ctx, switch)
        finally:
            rest = poller.rest_after(time.thread_time() - started)
            poller.next_poll_at = time.monotonic() + rest
