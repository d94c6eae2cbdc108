"""Start a supervisor process."""

import os
import socket
import threading
from contextlib import suppress
from io import FileIO

from routines_runner.models.runs import Run
from routines_runner.system import platform
from routines_runner.system.programs import python_module, spawn_detached


def launch(run: Run, lock: FileIO) -> None:
    """Start it in a fresh interpreter, with this process's environment."""
    argv = python_module("routines_runner.supervisor", run.id)
    spawn_detached(argv, os.environ, pass_fds=[lock.fileno()])


def _send(line: socket.socket, run: Run, lock: FileIO) -> bool:
    """Send the run and its lock to the server. False if that has died."""
    with suppress(OSError):
        socket.send_fds(line, [run.id.encode()], [lock.fileno()])
        return True
    return False


class WarmLauncher:
    """Launches through a fork server, which saves each run the start of an interpreter.

    The server lives only from `warm` to `rest`, so that an idle daemon pays no memory for it.
    """

    def __init__(self) -> None:
        self._line: socket.socket | None = None
        self._lock = threading.RLock()

    def __call__(self, run: Run, lock: FileIO) -> None:
        with self._lock:
            with suppress(OSError):
                if (line := self.warm()) and _send(line, run, lock):
                    return
            self.rest()
        launch(run, lock)

    def warm(self) -> socket.socket | None:
        with self._lock:
            if self._line is None and platform.current().has_fork_server:
                ours, theirs = socket.socketpair()
                with theirs:
                    argv = python_module("routines_runner.supervisor.forks", str(theirs.fileno()))
                    spawn_detached(argv, os.environ, pass_fds=[theirs.fileno()])
                self._line = ours
            return self._line

    def rest(self) -> None:
        """Let the server go. It exits once it has started all that it was sent."""
        with self._lock:
            if self._line:
                self._line.close()
            self._line = None
