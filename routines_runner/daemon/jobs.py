"""Run slow work on threads, so that the clock loop never waits."""

import logging
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from routines_runner.errors import RoutinesError

Job = Callable[[], object]

_log = logging.getLogger(__name__)


class Jobs:
    """A pool of threads that runs one job at a time for each key.

    A job that comes meanwhile waits, and takes the place of any that was waiting before it.
    """

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._lock = threading.Lock()
        self._next: dict[Hashable, Job | None] = {}  # None while one runs, and none waits
        self._last_errors: dict[Hashable, str] = {}

    def submit(self, key: Hashable, job: Job) -> None:
        with self._lock:
            if key not in self._next:
                self._pool.submit(self._work, key)
            self._next[key] = job

    def guarded(self, key: Hashable, job: Job) -> None:
        """Run the job on this thread, and log its failure. One that repeats is logged once."""
        try:
            job()
        except Exception as error:
            if self._last_errors.get(key) != str(error):
                is_expected = isinstance(error, RoutinesError | OSError)
                _log.error("%s", error, exc_info=not is_expected)
            self._last_errors[key] = str(error)
        else:
            self._last_errors.pop(key, None)

    def _work(self, key: Hashable) -> None:
        with self._lock:
            job = self._next[key]
            self._next[key] = None
        assert job
        self.guarded(key, job)
        with self._lock:
            if self._next[key]:
                self._pool.submit(self._work, key)
            else:
                del self._next[key]
