"""When this machine last heard a routine's team.

That is a file's time, since each change to the state file is synced and wakes the daemon.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from routines_runner.models.switch import Switch
from routines_runner.store.context import Context
from routines_runner.system import paths
from routines_runner.system.text import hashed


def note(ctx: Context, switch: Switch) -> None:
    with suppress(OSError):  # it then passes for older than it is
        file = _file(switch)
        file.touch()
        os.utime(file, (ctx.now.timestamp(), ctx.now.timestamp()))


def last_heard(switch: Switch) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(_file(switch).stat().st_mtime, UTC)
    return None


def _file(switch: Switch) -> Path:
    return paths.state_folder("heard") / hashed(f"{switch.project} {switch.routine}")[:16]
