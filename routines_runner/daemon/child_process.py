"""Keep the web view or the coordinator running, in a process of its own."""

import logging
import subprocess
import time

from routines_runner.system.programs import python_module

_RESTART_SECONDS = 10

_log = logging.getLogger(__name__)


class ChildProcess:
    """Runs a module that ends when its stdin closes, which it does however the daemon dies."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        self._settings: object = None
        self._may_start_at = 0.0  # on the monotonic clock

    def keep(self, settings: object | None) -> None:
        """Keep it running, or stopped if `settings` is None. New settings restart it."""
        if settings != self._settings:
            self._ask_to_stop()
        self._forget_if_ended()
        if settings is None or self._process:
            return
        if time.monotonic() >= self._may_start_at:
            self._may_start_at = time.monotonic() + _RESTART_SECONDS
            self._settings = settings
            argv = python_module(self._module)
            self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, cwd="/")

    def _ask_to_stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._may_start_at = 0

    def _forget_if_ended(self) -> None:
        process = self._process
        if process is None or process.poll() is None:
            return
        assert process.stdin
        if not process.stdin.closed:  # so it was not asked to
            _log.warning("%s ended with exit code %d", self._module, process.returncode)
        process.stdin.close()
        self._process = None
