"""A cadence as GitHub's cron lines, which know neither intervals nor active hours."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import time
from itertools import groupby, pairwise

from routines_runner.cadence.model import Cadence

_DAY = 24 * 60  # in minutes, as all times here are
_SHORTEST_GAP = 5
_MORNING = 9 * 60


def cron_lines(cadence: Cadence) -> list[str]:
    """Return cron lines in the cadence's zone. Raise ValueError, with why, if none match."""
    if cadence.once or cadence.pace:
        raise ValueError("its schedules only repeat at fixed times")
    if cadence.fortnightly:
        raise ValueError("its cron cannot leave out every other week")
    patterns = [_interval(cadence, cadence.every)] if cadence.every else map(_cron, cadence.crons)
    lines = [line for times, days in patterns for line in _lines(_active(cadence, times), days)]
    if not (lines or cadence.on_demand):
        raise ValueError("counted from midnight, it never falls within the active hours")
    return list(dict.fromkeys(lines))


def _interval(cadence: Cadence, seconds: float) -> tuple[list[int], str]:
    opens = cadence.active.opens if cadence.active else None
    start = opens.hour * 60 + opens.minute if opens else None
    step = int(seconds / 60)
    days = seconds / 60 / _DAY
    if step * 60 == seconds and _DAY % step == 0 and days < 1:
        return [((start or 0) + minute) % _DAY for minute in range(0, _DAY, step)], "* * *"
    if days.is_integer() and days <= 15:
        fields = {1: "* * *", 7: "* * 1"}.get(int(days), f"*/{days:g} * *")
        return [_MORNING if start is None else start], fields
    raise ValueError("an interval there must divide a day, or be 1 to 15 whole days")


def _cron(expression: str) -> tuple[list[int], str]:
    from croniter import croniter

    _, _, day, month, weekday = expression.split()
    stepped_and_named = "*" in day[0] + weekday[0] and "*" not in (day, weekday)
    if re.search("[lw]", day) or re.search("[l#]", weekday) or stepped_and_named:
        raise ValueError("its cron has no such way to name days")
    minutes, hours, _, _, weekdays = croniter.expand(expression)[0]
    times = [h * 60 + m for h in _numbers(hours, 24) for m in _numbers(minutes, 60)]
    if weekday != "*":  # Sunday is only 0 there
        weekday = _field(_numbers(weekdays, 7), size=8)
    return times, f"{day} {month} {weekday}"


def _numbers(values: Iterable[object], size: int) -> list[int]:
    return [value for value in values if isinstance(value, int)] or list(range(size))


def _active(cadence: Cadence, times: list[int]) -> list[int]:
    hours = cadence.active
    return sorted(t for t in times if hours is None or time(*divmod(t, 60)) in hours)


def _lines(times: list[int], days: str) -> Iterator[str]:
    if any(later - earlier < _SHORTEST_GAP for earlier, later in pairwise(times)):
        raise ValueError(f"its runs are at least {_SHORTEST_GAP} minutes apart")
    hours_with = defaultdict(list)
    for hour, within in groupby(times, key=lambda minute: minute // 60):
        hours_with[_field([minute % 60 for minute in within], 60)].append(hour)
    for minutes, hours in hours_with.items():
        yield f"{minutes} {_field(hours, 24)} {days}"


def _field(values: list[int], size: int) -> str:
    if len(values) == size:
        return "*"
    is_span = len(values) > 2 and values == list(range(values[0], values[-1] + 1))
    return f"{values[0]}-{values[-1]}" if is_span else ",".join(map(str, values))
