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
    """Times are seconds since the epoch."""

    wall: float  # at the latest reading
    uptime: float
    gaps: tuple[tuple[float, float], ...] = ()  # from and to, oldest first
    was_set_back: bool = False  # and nobody has dealt with that yet

    def advanced(self, wall: float, uptime: float) -> "Timeline":
        has_rebooted = uptime < self.uptime
        expected = self.wall + (uptime if has_rebooted else uptime - self.uptime)
        gaps = [(start, min(end, wall)) for start, end in self.gaps if start < wall]
        if wall > expected + _TOLERANCE:
            gaps.append((expected, wall))
        if len(gaps) > _MOST_GAPS:
            gaps[:2] = [(gaps[0][0], gaps[1][1])]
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
        has_news = (after.gaps, after.was_set_back) != (before.gaps, before.was_set_back)
        if saved is None or has_news or abs(after.wall - before.wall) > _SAVE_EVERY:
            save(after)
        return after


def note_corrected() -> None:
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
