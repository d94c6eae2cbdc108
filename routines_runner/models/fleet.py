"""The fleet as its coordinator last saw it."""

from datetime import datetime, timedelta

from msgspec import Struct

# Raise it with every release. A coordinator and a worker work together only if theirs are equal.
PROTOCOL = 3
_FRESH = timedelta(seconds=20)


class Job(Struct, frozen=True):
    run: str
    routine: str


class Worker(Struct, frozen=True):
    name: str
    labels: tuple[str, ...]
    slots: int
    jobs: tuple[Job, ...] = ()
    paused: dict[str, datetime] = {}  # the subjects of its own holds, and until when
    protocol: int = 0

    @property
    def mismatch(self) -> str | None:
        """Why it is given no run, if it is of another release than this machine."""
        if self.protocol == PROTOCOL:
            return None
        age = "an older" if self.protocol < PROTOCOL else "a newer"
        return f"{self.name} has {age} release of routines; install the same one on both machines"

    def pause_on(self, subjects: list[str], now: datetime) -> tuple[datetime, str] | None:
        """Return the end and the subject of its longest pause on any of these subjects."""
        pauses = [
            (until, subject)
            for subject, until in self.paused.items()
            if subject in subjects and until > now
        ]
        return max(pauses, default=None)


class Roster(Struct, frozen=True):
    seen_at: datetime
    workers: tuple[Worker, ...] = ()
    trouble: str | None = None

    def is_fresh(self, now: datetime) -> bool:
        return abs(now - self.seen_at) < _FRESH


class Handover(Struct, frozen=True):
    """What a supervisor leaves for the coordinator, once a remote attempt is ready to go."""

    remote: str
    url: str
    log_start: int  # where this attempt's part of the log begins
