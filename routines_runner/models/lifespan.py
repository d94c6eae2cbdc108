"""`until` and `max_runs`: how long a routine goes on by itself."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain, islice, takewhile
from zoneinfo import ZoneInfo

from msgspec import Struct

from routines_runner.models.outcomes import Outcome
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.system.text import counted


class Lifespan(Struct, frozen=True):
    last_day: date | None = None
    zone: str = "UTC"
    max_runs: int | None = None
    runs_made: int = 0
    is_gated: bool = False  # so a due time may bring no run

    @classmethod
    def of(cls, routine: Routine | Outcome | None, switch: Switch | None) -> "Lifespan":
        """Return the routine's lifespan. A file that could not be read sets no end."""
        if not isinstance(routine, Routine):
            return cls()
        triggers = switch.armed if switch and switch.enabled else routine.triggers
        made = switch.runs_made if switch else 0
        return cls(routine.until, triggers.cadence.zone, routine.max_runs, made, routine.is_gated)

    @property
    def ends_at(self) -> datetime | None:
        """The first moment after the last day."""
        if self.last_day is None:
            return None
        midnight = datetime.combine(self.last_day + timedelta(days=1), time(), ZoneInfo(self.zone))
        return midnight.astimezone(UTC)

    @property
    def runs_left(self) -> int | None:
        if self.max_runs is None:
            return None
        return max(self.max_runs - self.runs_made, 0)

    def includes(self, moment: datetime) -> bool:
        return self.ends_at is None or moment < self.ends_at

    def latest(self, now: datetime) -> datetime:
        """Return `now`, or the lifespan's last moment if that is earlier."""
        if self.ends_at is None:
            return now
        return min(now, self.ends_at - timedelta.resolution)

    def is_over(self, now: datetime) -> bool:
        return self.runs_left == 0 or not self.includes(now)

    def due_times(self, switch: Switch) -> Iterator[datetime]:
        """Return the due times that are still to come, as far as can be told."""
        first = switch.next_due
        if first is None:
            return iter(())
        cadence = switch.armed.cadence
        if cadence.pace:  # each run chooses the time of the next
            return self.cut([first])
        return self.cut(chain([first], cadence.times(first)))

    def cut(self, times: Iterable[datetime]) -> Iterator[datetime]:
        """Return those of a cadence's next times that come before the end."""
        until_last_day = takewhile(self.includes, times)
        if self.is_gated:
            return until_last_day
        return islice(until_last_day, self.runs_left)

    def briefly(self) -> list[str]:
        words = []
        if self.last_day:
            words.append(f"until {self.last_day}")
        if self.runs_left:
            words.append(f"{counted(self.runs_left, 'run')} left")
        return words

    def describe(self) -> str:
        """Say when it ends. Empty if it does not."""
        ends = []
        if self.last_day:
            ends.append(f"after {self.last_day} ({self.zone})")
        if self.runs_left:
            noun = "more run" if self.runs_made else "run"
            ends.append(f"after {counted(self.runs_left, noun)}")
        return f"It ends {', or '.join(ends)}." if ends else ""

    def describe_end(self) -> str:
        """Say why it has ended. Empty if neither key can be the cause."""
        if self.runs_left == 0:
            return f"it has had its `max_runs: {self.max_runs}`"
        if self.last_day:
            return f"nothing more is due by `until: {self.last_day}`"
        return ""
