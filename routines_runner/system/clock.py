"""The wall clock, and times as people read them."""

import sys
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

Found = TypeVar("Found")


def now() -> datetime:
    return datetime.now(UTC)


def uptime() -> float:
    """Return the seconds since the machine started, sleep included. Nobody can set this clock."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def iso(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="seconds")


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone():%a %Y-%m-%d %H:%M}"


def stamps(moments: Sequence[datetime]) -> list[str]:
    """With seconds, if two would look the same without."""
    alike = len(set(map(stamp, moments))) < len(moments)
    return [stamp(moment) + (f":{moment:%S}" if alike else "") for moment in moments]


def start_of_day(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone().date(), datetime.min.time()).astimezone(UTC)


def end_of_day(moment: datetime) -> datetime:
    return start_of_day(start_of_day(moment) + timedelta(hours=36))  # a day has 23 to 25


def wait_for(condition: Callable[[], Found], seconds: float) -> Found:
    """Poll until the condition gives something true, or the time is up. Return what it gave."""
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return found
