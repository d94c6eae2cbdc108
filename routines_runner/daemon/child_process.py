"""Keep the web view or the coordinator running, in a process of its own."""

import logging
import subprocess
import time

from routines_runner.system.programs import python_module

_RESTART_SECONDS = 10

_log = logging.getLogger(__name__)


class ChildProcess:
    """Runs a module that watches its stdin, which closes however the daemon dies."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        self._key: object = None
        self._started = float("-inf")

    def keep(self, *, wanted: bool, key: object) -> None:
        """Start or stop it. Restart it if it has died or `key`, its settings, has changed."""
        if process := self._process:
            assert process.stdin
            if not wanted or key != self._key:
                process.stdin.close()
                self._started = float("-inf")
            if process.poll() is None:
                return
            if not process.stdin.closed:
                _log.warning("%s ended with exit code %d", self._module, process.returncode)
            process.stdin.close()
            self._process = None
        if wanted and time.monotonic() - self._started > _RESTART_SECONDS:
            self._started, self._key = time.monotonic(), key
            argv = python_module(self._module)
            self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, cwd="/")
