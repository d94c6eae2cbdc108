"""Keep the machine from falling asleep in the middle of a run."""

import os
import subprocess
import threading
from contextlib import suppress

from routines_runner.system import platform
from routines_runner.system.platform import Inhibitor

_SHORT_RUN = 5  # seconds; one that is over by then starts no process for this


def keep_awake(routine: str, after: float = _SHORT_RUN) -> threading.Timer:
    """Keep the machine awake from `after` seconds on, until this process ends.

    Where that is not allowed, nothing happens.
    """
    timer = threading.Timer(after, _inhibit, [routine])
    timer.daemon = True
    timer.start()
    return timer


def inhibitor(routine: str) -> list[str]:
    """Return the command that keeps the machine awake.

    It lasts as long as `cat`, which ends when its input closes, however this process dies.
    """
    if platform.current().inhibitor is Inhibitor.CAFFEINATE:
        return ["caffeinate", "-i", "cat"]
    # Desktops ignore `idle` when they suspend, and some take it as a reason not to lock.
    return [
        "systemd-inhibit",
        "--what=sleep",
        "--who=routines",
        f"--why={routine} is running",
        "cat",
    ]


def _inhibit(routine: str) -> None:
    with suppress(OSError):
        process = subprocess.Popen(
            inhibitor(routine),
            env={"PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        process.wait()
