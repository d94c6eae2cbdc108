"""A cadence as GitHub's cron lines, which know neither intervals nor active hours."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import time
from itertools import groupby, pairwise
from typing import NamedTuple

from routines_runner.cadence.model import Cadence

_DAY = 24 * 60  # in minutes, as all times here are
_SHORTEST_GAP = 5
_MORNING = 9 * 60
_MOST_DAYS = 15  # a step of days starts anew with each month
_EVERY_DAY = "* * *"
_MONDAYS = "* * 1"


class _Pattern(NamedTuple):
    times: list[int]  # since midnight
    days: str  # the last three fields of a cron line


def cron_lines(cadence: Cadence) -> list[str]:
    """Return cron lines in the cadence's zone. Raise ValueError, with why, if none match."""
    if cadence.once or cadence.pace:
        raise ValueError("its schedules only repeat at fixed times")
    if cadence.fortnightly:
        raise ValueError("its cron cannot leave out every other week")
    if cadence.every:
        patterns = [_of_interval(cadence, cadence.every)]
    else:
        patterns = [_of_cron(expression) for expression in cadence.crons]
    lines: list[str] = []
    for times, days in patterns:
        lines += _lines(_within_active_hours(cadence, times), days)
    if not (lines or cadence.on_demand):
        raise ValueError("counted from midnight, it never falls within the active hours")
    return list(dict.fromkeys(lines))


def _of_interval(cadence: Cadence, seconds: float) -> _Pattern:
    """Lay an interval on the clock, from the start of the active hours if it has any."""
    opens = None
    if cadence.active:
        opens = cadence.active.opens.hour * 60 + cadence.active.opens.minute
    minutes = seconds / 60
    if minutes < _DAY and minutes.is_integer() and _DAY % minutes == 0:
        first = opens or 0
        times = [(first + offset) % _DAY for offset in range(0, _DAY, int(minutes))]
        return _Pattern(times, _EVERY_DAY)
    days = minutes / _DAY
    if days.is_integer() and days <= _MOST_DAYS:
        first = _MORNING if opens is None else opens
        return _Pattern([first], _every_so_many(int(days)))
    raise ValueError(f"an interval there must divide a day, or be 1 to {_MOST_DAYS} whole days")


def _every_so_many(days: int) -> str:
    if days == 1:
        return _EVERY_DAY
    if days == 7:
        return _MONDAYS
    return f"*/{days} * *"


def _of_cron(expression: str) -> _Pattern:
    from croniter import croniter

    _, _, day, month, weekday = expression.split()
    if not _github_can_name(day, weekday):
        raise ValueError("its cron has no such way to name days")
    minutes, hours, _, _, weekdays = croniter.expand(expression)[0]
    times = [hour * 60 + minute for hour in _numbers(hours, 24) for minute in _numbers(minutes, 60)]
    if weekday != "*":  # Sunday is only 0 there
        weekday = _field(_numbers(weekdays, 7), size=8)
    return _Pattern(times, f"{day} {month} {weekday}")


def _github_can_name(day: str, weekday: str) -> bool:
    """Whether it does without "last", "nearest" and "nth", and without a step beside named days."""
    if re.search("[lw]", day) or re.search("[l#]", weekday):
        return False
    if "*" in (day, weekday):
        return True
    return not (day.startswith("*") or weekday.startswith("*"))


def _numbers(values: Iterable[object], size: int) -> list[int]:
    """Return the numbers of a field that croniter has expanded. It leaves `*` as it is."""
    numbers = [value for value in values if isinstance(value, int)]
    return numbers or list(range(size))


def _within_active_hours(cadence: Cadence, times: list[int]) -> list[int]:
    if cadence.active is None:
        return sorted(times)
    return sorted(at for at in times if time(at // 60, at % 60) in cadence.active)


def _lines(times: list[int], days: str) -> Iterator[str]:
    """Yield one line for each set of hours that have the same minutes."""
    if any(later - earlier < _SHORTEST_GAP for earlier, later in pairwise(times)):
        raise ValueError(f"its runs are at least {_SHORTEST_GAP} minutes apart")
    hours_with = defaultdict(list)
    for hour, within in groupby(times, key=lambda at: at // 60):
        minutes = _field([at % 60 for at in within], 60)
        hours_with[minutes].append(hour)
    for minutes, hours in hours_with.items():
        yield f"{minutes} {_field(hours, 24)} {days}"


def _field(values: list[int], size: int) -> str:
    """Write a field that can have `size` values: as `*`, as a span, or as a list."""
    if len(values) == size:
        return "*"
    if len(values) > 2 and values == list(range(values[0], values[-1] + 1)):
        return f"{values[0]}-{values[-1]}"
    return ",".join(map(str, values))
