"""The wall clock, and times as people read them."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def iso(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="seconds")


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone():%a %Y-%m-%d %H:%M}"


def start_of_day(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone().date(), datetime.min.time()).astimezone(UTC)
