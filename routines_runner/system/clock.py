"""The wall clock, and times as people read them."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

Found = TypeVar("Found")


def now() -> datetime:
    return datetime.now(UTC)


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


def wait_for(condition: Callable[[], Found], seconds: float) -> Found:
    """Poll until the condition gives something true, or the time is up. Return what it gave."""
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return found
