"""Keep the machine from falling asleep in the middle of a run."""

import os
import subprocess
import threading
from contextlib import suppress

from routines_runner.system import platform
from routines_runner.system.platform import Inhibitor

_SHORT_RUN = 5  # seconds; one that is over by then starts no process for this
_inhibitors: list[subprocess.Popen[bytes]] = []  # one that is dropped has its input closed


def keep_awake(routine: str, *, at_once: bool) -> None:
    """Keep the machine awake until this process ends. Where that is not allowed, nothing happens.

    For an agent, call it `at_once` and before the attempt is marked. A dark wake can end at any
    moment, and a marked process that began later would pass for one that the agent left running.
    """
    if at_once:
        _inhibit(routine)
        return
    timer = threading.Timer(_SHORT_RUN, _inhibit, [routine])
    timer.daemon = True
    timer.start()


def inhibitor(routine: str) -> list[str]:
    """Return the command that keeps the machine awake.

    It lasts as long as `cat`, which ends when its input closes, however this process dies.
    """
    if platform.current().inhibitor is Inhibitor.CAFFEINATE:
        return ["caffeinate", "-i", "-s", "cat"]  # only -s counts in a dark wake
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
        _inhibitors.append(process)
