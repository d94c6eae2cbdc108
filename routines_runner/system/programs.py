"""Start the runner's own helpers. A routine's steps are started by `run/process.py`."""

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from routines_runner.system import paths

PYTHON_STARTUP = Path(__file__).with_name("python_startup")  # for a project's own Python


def python_module(module: str, *arguments: str) -> list[str]:
    """Return the command that runs one of our modules. -P keeps a project's own off the path."""
    return [sys.executable, "-P", "-m", module, *arguments]


def run_program(
    argv: Sequence[str],
    seconds: float,
    env: Mapping[str, str] | None = None,
    cwd: Path = Path("/"),
    stdin: str = "",
) -> subprocess.CompletedProcess[str]:
    """Run a short-lived program and capture its output. Raises OSError or `TimeoutExpired`."""
    return subprocess.run(
        argv,
        env=env,
        cwd=cwd,
        input=stdin,
        timeout=seconds,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def spawn_detached(
    argv: Sequence[str], env: Mapping[str, str], pass_fds: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """Start a process that outlives this one. What it prints goes to the daemon's log."""
    with paths.daemon_log().open("ab") as log:
        process = subprocess.Popen(
            argv,
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    return process
