"""The wall clock, and times as people read them."""

from collections.abc import Sequence
from datetime import UTC, datetime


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
