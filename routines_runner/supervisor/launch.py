"""Start a supervisor process."""

import os
import socket
import sys
import threading
from io import FileIO

from routines_runner.models.runs import Run
from routines_runner.system.processes import python_module, spawn_detached


def launch(run: Run, lock: FileIO) -> None:
    """In a fresh interpreter, with this process's environment."""
    argv = python_module("routines_runner.supervisor", run.id)
    spawn_detached(argv, os.environ, pass_fds=[lock.fileno()])


class WarmLauncher:
    """Launches through a fork server, which saves each run the start of an interpreter.

    The server lives only from `warm` to `rest`, so that an idle daemon pays no memory for it.
    """

    def __init__(self) -> None:
        self._line: socket.socket | None = None
        self._lock = threading.RLock()

    def __call__(self, run: Run, lock: FileIO) -> None:
        with self._lock:
            try:
                if line := self.warm():
                    socket.send_fds(line, [run.id.encode()], [lock.fileno()])
                    return
            except OSError:  # it has died
                self.rest()
        launch(run, lock)

    def warm(self) -> socket.socket | None:
        """None on macOS, whose frameworks crash in a forked process, and Apprise loads them."""
        with self._lock:
            if self._line is None and sys.platform != "darwin":
                ours, theirs = socket.socketpair()
                with theirs:
                    argv = python_module("routines_runner.supervisor.forks", str(theirs.fileno()))
                    spawn_detached(argv, os.environ, pass_fds=[theirs.fileno()])
                self._line = ours
            return self._line

    def rest(self) -> None:
        """The server exits once it has started all that it was sent."""
        with self._lock:
            if self._line:
                self._line.close()
            self._line = None
