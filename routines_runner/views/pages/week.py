"""Seven days of a routine: the runs that it had, and the times that are to come."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise, takewhile

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.switch import Switch
from routines_runner.store.activity import Dot
from routines_runner.store.context import Context
from routines_runner.system import reader
from routines_runner.views.pages.dashboard import Row

SLOT = timedelta(hours=2)  # what is due within one shows as one mark
_DAYS_BEFORE_TODAY = 3
_HOURS = (6, 12, 18)
_ROOM_FOR_A_TIME = timedelta(hours=10)

Times = Callable[[Cadence, datetime], list[datetime]]


class Week(Struct, frozen=True):
    midnights: list[datetime]  # eight of them

    @classmethod
    def around(cls, now: datetime, weeks_ahead: int = 0) -> "Week":
        first = reader.local(now).date() + timedelta(days=7 * weeks_ahead - _DAYS_BEFORE_TODAY)
        days = (first + timedelta(days=n) for n in range(8))
        return cls([_at(day, 0).astimezone(UTC) for day in days])

    @property
    def start(self) -> datetime:
        return self.midnights[0]

    @property
    def end(self) -> datetime:
        return self.midnights[-1]

    @property
    def hours(self) -> list[datetime]:
        """The times of each day that the scale marks, by the wall clock."""
        days = (reader.local(midnight).date() for midnight in self.midnights[:-1])
        return [_at(day, hour) for day in days for hour in _HOURS]

    def generated_in(self, ctx: Context) -> list[str]:
        """Name the reminders and loops that ran in it, which other lists drop when they end."""
        return [name for name in ctx.library.generated.names() if self.runs_of(ctx, name)]

    def runs_of(self, ctx: Context, name: str) -> list[Dot]:
        seconds = SLOT.total_seconds()
        return ctx.store.activity.slots(ctx.project.id, name, self.start, self.end, seconds)

    def percent(self, moment: datetime) -> float:
        return round(100 * (moment - self.start) / (self.end - self.start), 2)


def _at(day: date, hour: int) -> datetime:
    """Return the moment at which the reader's clock shows this hour."""
    return reader.local(datetime.combine(day, time(hour), reader.zone()))


class Lane(Struct, frozen=True):
    row: Row
    runs: list[Dot]
    coming: list[datetime]
    kept_back: list[datetime]  # due times that get no run, as things stand
    labelled: list[datetime]  # the marks that have room for their time beside them


def lanes(rows: Sequence[Row], week: Week) -> Iterator[Lane]:
    times = cache(lambda cadence, after: list(_one_a_slot(cadence, after, week)))
    for row in rows:
        runs = week.runs_of(row.ctx, row.overview.name)
        turns = _turns(row, week, times)
        stop = row.standing.stop
        kept_back = [turn for turn in turns if stop and stop.covers(turn)]
        labelled = _with_room([*turns, *(dot.due_at for dot in runs)], week)
        yield Lane(row, runs, turns[len(kept_back) :], kept_back, labelled)


def _turns(row: Row, week: Week, times: Times) -> list[datetime]:
    """Return when this machine acts on the due times to come. On standby, that is later."""
    switch = row.overview.switch
    if not (switch and switch.enabled and switch.next_due):
        return []
    standby = timedelta(seconds=switch.standby)
    cadence = switch.armed.cadence
    if cadence.pace:  # each run picks the one after it
        due = [switch.next_due]
    else:
        # Only an interval depends on its anchor, so the others can share their times.
        cadence = cadence if cadence.every else replace(cadence, anchor=None)
        due = times(cadence, max(row.ctx.now, week.start - timedelta.resolution) - standby)
    turns = (each + standby for each in _before_its_end(due, row.overview.lifespan, switch))
    return [turn for turn in turns if week.start <= turn < week.end]


def _with_room(marks: list[datetime], week: Week) -> list[datetime]:
    spans = pairwise([*sorted(marks), week.end])
    return [mark for mark, following in spans if following - mark >= _ROOM_FOR_A_TIME]


def one_offs(lanes: Sequence[Lane], week: Week) -> list[tuple[Row, Dot]]:
    """Return the one-off runs of the week and after it. Their marks may cover each other."""
    found = []
    for lane in lanes:
        ctx = lane.row.ctx
        name = lane.row.overview.name
        later = ctx.store.activity.one_offs_from(ctx.project.id, name, week.end)
        found += [(lane.row, dot) for dot in (*lane.runs, *later) if dot.is_one_off]
    return sorted(found, key=lambda pair: pair[1].due_at)


def _before_its_end(times: list[datetime], lifespan: Lifespan, switch: Switch) -> list[datetime]:
    if not (times and lifespan.max_runs) or lifespan.is_gated:
        return list(filter(lifespan.includes, times))
    left = [*takewhile(times[-1].__ge__, lifespan.due_times(switch))]
    return [due for due in times if left and due <= left[-1]]


def _one_a_slot(cadence: Cadence, after: datetime, week: Week) -> Iterator[datetime]:
    while (due := cadence.next_after(after)) and due < week.end:
        yield due
        after = week.start + ((due - week.start) // SLOT + 1) * SLOT - timedelta.resolution
