"""Seven days of a routine: the runs that it had, and the times that are to come."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.operations.pages.dashboard import Row
from routines_runner.store.activity import Dot

SLOT = timedelta(hours=2)  # what is due within one shows as one mark
_DAYS_BEFORE_TODAY = 3


class Week(Struct, frozen=True):
    midnights: list[datetime]  # eight of them

    @classmethod
    def around(cls, now: datetime, weeks_ahead: int = 0) -> "Week":
        first = now.astimezone().date() + timedelta(days=7 * weeks_ahead - _DAYS_BEFORE_TODAY)
        days = (first + timedelta(days=n) for n in range(8))
        return cls([datetime.combine(day, time()).astimezone(UTC) for day in days])

    @property
    def start(self) -> datetime:
        return self.midnights[0]

    @property
    def end(self) -> datetime:
        return self.midnights[-1]

    def percent(self, moment: datetime) -> float:
        return round(100 * (moment - self.start) / (self.end - self.start), 2)


class Lane(Struct, frozen=True):
    row: Row
    runs: list[Dot]
    coming: list[datetime]


def lanes(rows: Sequence[Row], week: Week) -> Iterator[Lane]:
    times = cache(lambda cadence, after: list(_one_a_slot(cadence, after, week)))
    for row in rows:
        ctx, switch, coming = row.ctx, row.overview.switch, []
        if switch and switch.enabled and switch.next_due:
            cadence = switch.armed.cadence
            if cadence.pace:  # each run picks the one after it
                coming = [switch.next_due] if week.start <= switch.next_due < week.end else []
            else:
                # Only an interval depends on its anchor, so the others can share their times.
                cadence = cadence if cadence.every else replace(cadence, anchor=None)
                coming = times(cadence, max(ctx.now, week.start - timedelta.resolution))
        runs = ctx.store.activity.slots(
            ctx.project.id, row.overview.name, week.start, week.end, SLOT.total_seconds()
        )
        yield Lane(row, runs, coming)


def _one_a_slot(cadence: Cadence, after: datetime, week: Week) -> Iterator[datetime]:
    while (due := cadence.next_after(after)) and due < week.end:
        yield due
        after = week.start + ((due - week.start) // SLOT + 1) * SLOT - timedelta.resolution
