"""Notice when the program that the daemon runs from is upgraded or removed."""

import subprocess
import sys
from contextlib import suppress

import routines_runner
from routines_runner.system.files import identity
from routines_runner.system.programs import run_program


def fingerprint() -> object:
    """Return a value that changes when the package or its interpreter is replaced, or goes."""
    return identity(routines_runner.__file__, dated=True), identity(sys.executable, dated=True)


def can_start_a_daemon() -> bool:
    """Whether the daemon's code can be imported.

    An installer may be halfway through, and a daemon that failed to start would stay down.
    """
    argv = [sys.executable, "-P", "-c", "import routines_runner.daemon.lifecycle"]
    with suppress(OSError, subprocess.TimeoutExpired):
        return run_program(argv, 30).returncode == 0
    return False
