"""The fleet as its coordinator last saw it."""

from datetime import datetime, timedelta

from msgspec import Struct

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
    knows_sandbox: bool = False  # an older one would ignore the key

    def pause_on(self, subjects: list[str], now: datetime) -> tuple[datetime, str] | None:
        """The end and the subject of its longest pause on any of these."""
        return max(
            ((at, s) for s, at in self.paused.items() if s in subjects and at > now), default=None
        )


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
