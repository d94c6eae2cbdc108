"""Tell afterwards when a process died: until then, it keeps touching a file."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

_BEAT_SECONDS = 0.25
_LATEST_DEATH_NS = 1_000_000_000  # after the last beat


def start_pulse(file: Path) -> None:
    """Keep touching the file until it is removed."""
    file.touch()
    threading.Thread(target=_beat, args=[file], daemon=True).start()


def time_of_death_ns(file: Path) -> int:
    """Return a time, on the file system's clock, by which the process had died."""
    return file.stat().st_mtime_ns + _LATEST_DEATH_NS


def _beat(file: Path) -> None:
    with suppress(OSError):
        while True:
            time.sleep(_BEAT_SECONDS)
            os.utime(file)
