"""Tell the time that has really passed from what the wall clock claims.

The wall clock is compared with the machine's uptime, which nobody sets. A stretch that only the
wall clock has seen is a gap: the clock jumped ahead, or the machine was off, and nothing here can
tell which. Nothing grows older in a gap.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routines_runner.system import clock, locks, paths
from routines_runner.system.files import write_atomically

_TOLERANCE = 60  # seconds by which the two clocks may drift apart between readings
_SAVE_EVERY = 600  # seconds; what a shutdown loses of them joins the gap
_MOST_GAPS = 1000


class Timeline(Struct, frozen=True):
    """The latest reading of both clocks, and the gaps so far, in seconds since the epoch."""

    wall: float  # at the latest reading
    uptime: float
    gaps: tuple[tuple[float, float], ...] = ()  # from and to, oldest first
    was_set_back: bool = False  # and nobody has dealt with that yet

    def advanced(self, wall: float, uptime: float) -> "Timeline":
        """Return the timeline after a new reading of both clocks."""
        has_rebooted = uptime < self.uptime
        elapsed = uptime if has_rebooted else uptime - self.uptime
        expected = self.wall + elapsed
        gaps = [(start, min(end, wall)) for start, end in self.gaps if start < wall]
        if wall > expected + _TOLERANCE:
            gaps.append((expected, wall))
        if len(gaps) > _MOST_GAPS:
            oldest_two_as_one = (gaps[0][0], gaps[1][1])
            gaps[:2] = [oldest_two_as_one]
        was_set_back = self.was_set_back or wall < expected - _TOLERANCE
        return Timeline(wall, uptime, tuple(gaps), was_set_back)

    def ago(self, age: timedelta) -> datetime:
        """Return the moment before which everything is certainly that old."""
        moment = self.wall - age.total_seconds()
        for start, end in reversed(self.gaps):
            if moment < end:
                moment -= end - start
        return datetime.fromtimestamp(max(moment, 0), UTC)


def read(now: datetime, last_known: Callable[[], float] = lambda: 0) -> Timeline:
    """Take a reading of both clocks. The first one ever starts from `last_known`."""
    with locks.locked(paths.state_folder() / "timeline.lock"):
        uptime = clock.uptime()
        saved = _load()
        before = saved or Timeline(last_known(), uptime)
        after = before.advanced(now.timestamp(), uptime)
        has_changed = after.gaps != before.gaps or after.was_set_back != before.was_set_back
        is_stale = abs(after.wall - before.wall) > _SAVE_EVERY
        if saved is None or has_changed or is_stale:
            save(after)
        return after


def note_corrected() -> None:
    """Record that what a clock that was set back had put off has been brought back."""
    with locks.locked(paths.state_folder() / "timeline.lock"):
        if saved := _load():
            save(replace(saved, was_set_back=False))


def save(timeline: Timeline) -> None:
    with suppress(OSError):  # the next reading starts from the one before, which is as safe
        write_atomically(_file(), msgspec.json.encode(timeline))


def _load() -> Timeline | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file().read_bytes(), type=Timeline)
    return None


def _file() -> Path:
    return paths.state_dir() / "timeline.json"
