"""Tell whether the machine has slept, or is about to."""

import re
import subprocess
import time
from contextlib import suppress

from routines_runner.system import clock
from routines_runner.system.programs import run_program

_CAPABILITIES = re.compile(r"Current System Capabilities are:(.*)")
_SOURCE = re.compile(r"Now drawing from '(.*)'")


def time_asleep() -> float:
    """Return a count of seconds that rises only while the machine sleeps."""
    return clock.uptime() - time.monotonic()


def is_dozing() -> bool:
    """Whether this is a dark wake that nothing can prolong. An unclear answer counts as no.

    A sleeping Mac wakes now and then with no graphics. Only on mains can a run keep it awake.
    """
    capabilities = _CAPABILITIES.search(_pmset("systemstate"))
    if capabilities is None or "Graphics" in capabilities[1]:
        return False
    source = _SOURCE.search(_pmset("ps"))
    return source is not None and source[1] != "AC Power"


def _pmset(subject: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        return run_program(["pmset", "-g", subject], seconds=5).stdout
    return ""
