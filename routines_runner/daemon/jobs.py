"""Run slow work on threads, so that the clock loop never waits."""

import logging
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from routines_runner.errors import RoutinesError

Job = Callable[[], object]

_log = logging.getLogger(__name__)


class Jobs:
    """One job runs for each key. One that comes meanwhile follows it, and replaces any before."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._lock = threading.Lock()
        self._next: dict[Hashable, Job | None] = {}
        self._complaints: dict[Hashable, str] = {}

    def submit(self, key: Hashable, job: Job) -> None:
        with self._lock:
            if key not in self._next:
                self._pool.submit(self._work, key)
            self._next[key] = job

    def guarded(self, key: Hashable, job: Job) -> None:
        """No failure stops the daemon, and one that repeats is logged once."""
        try:
            job()
        except Exception as error:
            if self._complaints.get(key) != str(error):
                _log.error("%s", error, exc_info=not isinstance(error, RoutinesError | OSError))
            self._complaints[key] = str(error)
        else:
            self._complaints.pop(key, None)

    def _work(self, key: Hashable) -> None:
        with self._lock:
            job, self._next[key] = self._next[key], None
        assert job
        self.guarded(key, job)
        with self._lock:
            if self._next[key]:
                self._pool.submit(self._work, key)
            else:
                del self._next[key]
