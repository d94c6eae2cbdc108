"""Start and stop the daemon from another process."""

import os
import signal
from contextlib import suppress
from functools import partial

from routines_runner.daemon import environment, service
from routines_runner.errors import RoutinesError
from routines_runner.system import daemon_ipc, paths
from routines_runner.system.clock import wait_for
from routines_runner.system.programs import python_module, spawn_detached
from routines_runner.system.text import last_line

_wait_until = partial(wait_for, seconds=60)


def start() -> int:
    """Start the daemon, unless it runs already, and return its process id."""
    if daemon_ipc.reported_trouble():  # it has lost its installation, and this one works
        stop()
    if pid := daemon_ipc.daemon_pid():
        return pid
    if service.is_installed() and not service.lost_program() and service.start():
        _wait_until(daemon_ipc.daemon_pid)
    else:
        argv = python_module("routines_runner.daemon")
        process = spawn_detached(argv, environment.for_background())
        _wait_until(lambda: daemon_ipc.daemon_pid() or process.returncode is not None)
    if pid := daemon_ipc.daemon_pid():
        return pid
    log = paths.daemon_log()
    cause = ""
    if log.exists():
        cause = last_line(log.read_text(errors="replace")[-2000:])
    raise RoutinesError(f"the daemon did not start; {log} ends with: {cause}")


def stop() -> int | None:
    """Stop the daemon, and return the process id that it had, if one ran."""
    # One that is still starting has not written its id yet.
    _wait_until(lambda: daemon_ipc.daemon_pid() or not daemon_ipc.daemon_runs())
    if pid := daemon_ipc.daemon_pid():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)  # a suspended one would never see it
        if not _wait_until(lambda: daemon_ipc.daemon_pid() != pid):
            raise RoutinesError(f"the daemon (pid {pid}) did not stop; see {paths.daemon_log()}")
    return pid
