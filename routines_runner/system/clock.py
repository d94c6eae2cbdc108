"""The wall clock, and times as people read them."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from routines_runner.system import platform, reader

Found = TypeVar("Found")


def now() -> datetime:
    return datetime.now(UTC)


def uptime() -> float:
    """Return the seconds since the machine started, sleep included. Nobody can set this clock."""
    return time.clock_gettime(getattr(time, platform.current().uptime_clock))


def iso(moment: datetime) -> str:
    """Return the local time with its offset, such as `2027-01-05T09:00:00+01:00`."""
    return moment.astimezone().isoformat(timespec="seconds")


def stamp(moment: datetime) -> str:
    """Return the reader's time to the minute, such as `Tue 2027-01-05 09:00`."""
    return f"{reader.local(moment):%a %Y-%m-%d %H:%M}"


def stamp_to_keep(moment: datetime) -> str:
    """Return the `stamp` with its zone, for a text that is stored and may be read in another."""
    return f"{stamp(moment)} {reader.local(moment):%Z}"


def stamps(moments: Sequence[datetime]) -> list[str]:
    """Return the `stamp` of each moment, with seconds if two would look the same without."""
    to_the_minute = [stamp(moment) for moment in moments]
    if len(set(to_the_minute)) == len(moments):
        return to_the_minute
    return [f"{stamp(moment)}:{moment:%S}" for moment in moments]


def start_of_day(moment: datetime) -> datetime:
    """Return the local midnight that begins the moment's day, in UTC."""
    return datetime.combine(moment.astimezone().date(), datetime.min.time()).astimezone(UTC)


def end_of_day(moment: datetime) -> datetime:
    """Return the local midnight that ends the moment's day, in UTC."""
    during_next_day = start_of_day(moment) + timedelta(hours=36)  # a day has 23 to 25 hours
    return start_of_day(during_next_day)


def wait_for(condition: Callable[[], Found], seconds: float) -> Found:
    """Poll until the condition gives something true, or the time is up. Return what it gave."""
    deadline = time.monotonic() + seconds
    while True:
        found = condition()
        if found or time.monotonic() >= deadline:
            return found
        time.sleep(0.01)
