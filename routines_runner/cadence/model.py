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
    """At most one of `crons`, `every`, `once` and `pace` is set; with none it is on demand."""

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

    def started(self, now: datetime, seed: str) -> "Cadence":
        """This cadence as armed at `now`, with the jitter that belongs to `seed`."""
        if self.team_seed:
            now, seed = _TEAM_ANCHOR, self.team_seed
        cadence = replace(self, anchor=now, offset=0)
        if not self.jitter:
            return cadence
        gaps = [(b - a).total_seconds() / 2 for a, b in pairwise(islice(cadence.times(now), 100))]
        share = int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) / 2**32
        return replace(cadence, offset=int(share * min([self.jitter, *gaps])))

    def next_after(self, after: datetime) -> datetime | None:
        """The first due time strictly after `after`, in UTC."""
        offset = timedelta(seconds=self.offset)
        plain: datetime | None = after.astimezone(UTC) - offset
        while plain and (plain := self._next_without_jitter(plain)):
            # Jitter never takes a run out of the active hours.
            due = plain + offset if self.opening(plain + offset) == plain + offset else plain
            if due > after:
                return due
        return None

    def times(self, after: datetime) -> Iterator[datetime]:
        due: datetime | None = after
        while due and (due := self.next_after(due)):
            yield due

    def paced(self, now: datetime, wish: float | None) -> datetime:
        """When a self-pacing routine that asks for `wish` seconds runs next."""
        assert self.pace
        shortest, longest = self.pace
        seconds = min(max(DEFAULT_PACE if wish is None else wish, shortest), longest)
        return self.opening(now + timedelta(seconds=seconds))

    def opening(self, moment: datetime) -> datetime:
        """`moment` if it lies within the active hours, else when they next open."""
        zone = ZoneInfo(self.zone)
        local = moment.astimezone(zone)
        if self.active is None or local.time() in self.active:
            return moment
        today = datetime.combine(local.date(), self.active.opens)
        openings = (cron.first_instant(today + timedelta(days=days), zone) for days in (0, 1))
        return next(opening for opening in openings if opening > moment)

    def _next_without_jitter(self, after: datetime) -> datetime | None:
        if self.crons:
            return self._next_by_the_wall_clock(after)
        if self.every:
            return self._next_interval(after, timedelta(seconds=self.every))
        if self.pace:
            return self.paced(after, None)
        if self.once and self.once > after and self.opening(self.once) == self.once:
            return self.once
        return None

    def _next_by_the_wall_clock(self, after: datetime) -> datetime | None:
        zone = ZoneInfo(self.zone)
        for _ in range(_DAYS_TO_FIND_AN_ACTIVE_TIME):
            due = min(cron.next_time(expression, zone, after) for expression in self.crons)
            while self._is_in_a_week_off(due, zone):
                due = cron.next_time(self.crons[0], zone, due)
            if (opening := self.opening(due)) == due:
                return due
            after = opening - timedelta(seconds=1)
        return None

    def _is_in_a_week_off(self, due: datetime, zone: ZoneInfo) -> bool:
        """Weeks count from the first due time after the anchor, by the calendar."""
        if not (self.fortnightly and self.anchor):
            return False
        first = cron.next_time(self.crons[0], zone, self.anchor)
        return (due.astimezone(zone).date() - first.astimezone(zone).date()).days % 14 >= 7

    def _next_interval(self, after: datetime, step: timedelta) -> datetime:
        anchor = self.anchor or after
        passed = max((after - anchor) // step, 0)
        # The last step may have fallen outside the active hours, and still be waiting.
        if passed and (moved := self.opening(anchor + passed * step)) > after:
            return moved
        return self.opening(anchor + (passed + 1) * step)


class Backlog(Struct, frozen=True):
    """The due times from one that has passed up to now."""

    count: int
    latest: datetime


def backlog(cadence: Cadence, first: datetime, now: datetime) -> Backlog:
    if cadence.pace:
        return Backlog(1, first)
    if cadence.every and not cadence.active:
        step = timedelta(seconds=cadence.every)
        steps = (now - first) // step
        return Backlog(steps + 1, first + steps * step)
    count, latest = 1, first
    for due in cadence.times(first):
        if due > now:
            break
        count, latest = count + 1, due
    return Backlog(count, latest)
