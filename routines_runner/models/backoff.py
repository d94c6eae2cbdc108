"""When to try again what is owed to a remote or a channel, and when to tell a person."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

_FIRST_WAIT = timedelta(minutes=1)
_LONGEST_WAIT = timedelta(minutes=30)
_OVERDUE_AFTER = timedelta(hours=1)
_HOPELESS_AFTER = timedelta(days=3)
_HOPELESS_TRIES = 10  # or a machine that has slept for days would give up as it wakes
_HOPELESS_WAIT = timedelta(days=1)


class Backoff(Struct, frozen=True):
    """The tries so far. One is counted as it begins, so that a death counts too."""

    since: datetime
    tries: int = 0
    tried_at: datetime | None = None
    is_reported: bool = False

    def is_due(self, now: datetime) -> bool:
        if self.tried_at is None or now < self.tried_at:  # the clock was set back
            return True
        return now >= self.tried_at + self._wait()

    def was_tried_since(self, moment: datetime) -> bool:
        return self.tried_at is not None and self.tried_at >= moment

    def tried(self, now: datetime) -> "Backoff":
        return replace(self, since=min(self.since, now), tries=self.tries + 1, tried_at=now)

    def reported(self) -> "Backoff":
        return replace(self, is_reported=True)

    @property
    def is_overdue(self) -> bool:
        """Whether it has been tried for so long that a person should know."""
        return self._age >= _OVERDUE_AFTER

    @property
    def is_hopeless(self) -> bool:
        return self._age >= _HOPELESS_AFTER and self.tries >= _HOPELESS_TRIES

    @property
    def _age(self) -> timedelta:
        return (self.tried_at or self.since) - self.since

    def _wait(self) -> timedelta:
        if self.is_hopeless and self.tries * _LONGEST_WAIT >= _HOPELESS_AFTER:
            return _HOPELESS_WAIT
        doublings = min(self.tries - 1, 10)
        return min(_FIRST_WAIT * (1 << doublings), _LONGEST_WAIT)
