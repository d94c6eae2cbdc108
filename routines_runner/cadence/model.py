"""A cadence, and the times at which it is due."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence import cron

DEFAULT_PACE = 20 * 60
_DAYS_TO_FIND_AN_ACTIVE_TIME = 400
_TEAM_ANCHOR = datetime(2024, 1, 1, tzinfo=UTC)  # a Monday


class ActiveHours(Struct, frozen=True):
    """From `opens` up to, but not including, `closes`. It may wrap midnight."""

    opens: time
    closes: time

    def __contains__(self, wall: time) -> bool:
        if self.opens < self.closes:
            return self.opens <= wall < self.closes
        return wall >= self.opens or wall < self.closes

    def __str__(self) -> str:
        return f"{self.opens:%H:%M}-{self.closes:%H:%M}"


class Cadence(Struct, frozen=True, omit_defaults=True):
    """When a routine is due.

    At most one of `crons`, `every`, `once` and `pace` is set. With none, it runs on demand.
    """

    text: str
    zone: str
    crons: tuple[str, ...] = ()
    fortnightly: bool = False  # of its one weekly cron, every other week counts
    every: float | None = None
    once: datetime | None = None
    pace: tuple[float, float] | None = None  # the bounds within which a run picks the next one
    active: ActiveHours | None = None
    jitter: float = 0
    team_seed: str | None = None  # if it is shared, and so must be the same on every machine
    # Set by `started`:
    anchor: datetime | None = None
    offset: int = 0

    @property
    def on_demand(self) -> bool:
        return not (self.crons or self.every or self.once or self.pace)

    def has_passed(self, now: datetime) -> bool:
        """Whether it is due only once, at a time that is not still to come."""
        return self.once is not None and self.once <= now

    def started(self, now: datetime, seed: str) -> "Cadence":
        """Return this cadence as armed at `now`, with the jitter that belongs to `seed`."""
        if self.team_seed:
            now = _TEAM_ANCHOR
            seed = self.team_seed
        cadence = replace(self, anchor=now, offset=0)
        if not self.jitter:
            return cadence
        most = self.jitter
        for earlier, later in pairwise(islice(cadence.times(now), 100)):
            most = min(most, (later - earlier).total_seconds() / 2)
        share = int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) / 2**32
        return replace(cadence, offset=int(share * most))

    def next_after(self, after: datetime) -> datetime | None:
        """Return the first due time strictly after `after`, in UTC."""
        offset = timedelta(seconds=self.offset)
        plain = self._next_without_jitter(after.astimezone(UTC) - offset)
        while plain:
            due = plain + offset
            if not self._is_active(due):  # jitter never takes a run out of the active hours
                due = plain
            if due > after:
                return due
            plain = self._next_without_jitter(plain)
        return None

    def times(self, after: datetime) -> Iterator[datetime]:
        """Yield every due time after `after`."""
        while due := self.next_after(after):
            yield due
            after = due

    def paced(self, now: datetime, wait: float | None) -> datetime:
        """Return when a self-pacing routine runs next, if it asks to wait that many seconds."""
        assert self.pace
        shortest, longest = self.pace
        if wait is None:
            wait = DEFAULT_PACE
        seconds = min(max(wait, shortest), longest)
        return self.opening(now + timedelta(seconds=seconds))

    def opening(self, moment: datetime) -> datetime:
        """Return `moment` if it lies within the active hours, and else when they next open."""
        zone = ZoneInfo(self.zone)
        local = moment.astimezone(zone)
        if self.active is None or local.time() in self.active:
            return moment
        today = datetime.combine(local.date(), self.active.opens)
        opening = cron.first_instant(today, zone)
        if opening > moment:
            return opening
        return cron.first_instant(today + timedelta(days=1), zone)

    def _is_active(self, moment: datetime) -> bool:
        return self.opening(moment) == moment

    def _next_without_jitter(self, after: datetime) -> datetime | None:
        if self.crons:
            return self._next_by_the_wall_clock(after)
        if self.every:
            return self._next_interval(after, timedelta(seconds=self.every))
        if self.pace:
            return self.paced(after, None)
        if self.once and self.once > after and self._is_active(self.once):
            return self.once
        return None

    def _next_by_the_wall_clock(self, after: datetime) -> datetime | None:
        zone = ZoneInfo(self.zone)
        for _ in range(_DAYS_TO_FIND_AN_ACTIVE_TIME):
            due = min(cron.next_time(expression, zone, after) for expression in self.crons)
            while self._is_in_a_week_off(due, zone):
                due = cron.next_time(self.crons[0], zone, due)
            if self._is_active(due):
                return due
            after = self.opening(due) - timedelta(seconds=1)
        return None

    def _is_in_a_week_off(self, due: datetime, zone: ZoneInfo) -> bool:
        """Whether `every other` leaves this time out. Weeks count from the first due time."""
        if not (self.fortnightly and self.anchor):
            return False
        first = cron.next_time(self.crons[0], zone, self.anchor)
        since_first = due.astimezone(zone).date() - first.astimezone(zone).date()
        return since_first.days % 14 >= 7

    def _next_interval(self, after: datetime, step: timedelta) -> datetime:
        anchor = self.anchor or after
        passed = max((after - anchor) // step, 0)
        if passed:
            # The last step may have fallen outside the active hours, and still be waiting.
            last = self.opening(anchor + passed * step)
            if last > after:
                return last
        return self.opening(anchor + (passed + 1) * step)


class Backlog(Struct, frozen=True):
    """The due times from one that has passed up to now."""

    count: int
    latest: datetime


def backlog(cadence: Cadence, first: datetime, now: datetime) -> Backlog:
    """Count the due times from `first` up to `now`."""
    if cadence.pace:
        return Backlog(1, first)
    if cadence.every and not cadence.active:
        step = timedelta(seconds=cadence.every)
        steps = (now - first) // step
        return Backlog(steps + 1, first + steps * step)
    count = 1
    latest = first
    for due in cadence.times(first):
        if due > now:
            break
        count += 1
        latest = due
    return Backlog(count, latest)
