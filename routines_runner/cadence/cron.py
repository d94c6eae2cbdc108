"""Five-field cron as Debian's cron runs it, clock changes included.

croniter is only trusted with naive wall times: given a zone, it fires twice in a repeated hour.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

_FIELDS = (("minute", 60), ("hour", 24), ("day", 31), ("month", 12), ("weekday", 7))
_WEEKDAYS = "sun mon tue wed thu fri sat"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_NUMBERS = {
    **{name: str(number) for number, name in enumerate(_WEEKDAYS.split())},
    **{name: str(number) for number, name in enumerate(_MONTHS.split(), 1)},
}
_MINUTE = timedelta(minutes=1)
_YEARS_TO_SEARCH = 40  # 29 February on a given weekday can be that far off


def normalise(expression: str) -> str:
    """Return the expression in a form that croniter reads rightly, or raise ValueError."""
    fields = expression.lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f"'{expression}' has {len(fields)} fields; cron has five: minute hour day month weekday"
        )
    if any(re.search(r"(^|,)[rh]($|[(/,])", field) for field in fields):
        raise ValueError("cron's R and H are not supported; give a time, and `jitter` to spread it")
    minute, hour, day, month, weekday = fields
    if day == "?":
        day = "*"
    if weekday == "?":
        weekday = "*"
    if not day.startswith("*") and re.search(r"#|(^|,)l", weekday):
        # croniter would ask for both, where cron takes either.
        raise ValueError(f"'{expression}' names days in two ways; write a list of two expressions")
    weekday = re.sub(r"\b7-(0|sun)\b", "0-0", weekday)
    normal = f"{minute} {hour} {day} {month} {weekday}"
    normal = re.sub(r"\b(\w+)-(\w+)\b(/\d+)?", _without_empty_range, normal)
    from croniter import CroniterBadDateError, CroniterError

    try:
        next_time(normal, ZoneInfo("UTC"), datetime(2000, 1, 1, tzinfo=UTC))
    except CroniterBadDateError:
        raise ValueError(f"'{expression}' names a date that never comes; check the day") from None
    except (CroniterError, ValueError):
        raise ValueError(
            f"'{expression}' is not valid cron; the fields are minute (0-59), hour (0-23), "
            "day (1-31), month (1-12) and weekday (0-7)"
        ) from None
    return normal


def _without_empty_range(span: re.Match[str]) -> str:
    """Turn 9-9 into 9, since croniter takes it for the whole range."""
    first, last = (_NUMBERS.get(end, end).lstrip("0") for end in span.group(1, 2))
    return span[1] if first == last else span[0]


def oversized_steps(expression: str) -> Iterator[str]:
    """Yield a warning for each step such as `*/90`, which does not mean what it seems to."""
    if "/" not in expression:
        return
    for field, (name, size) in zip(expression.split(), _FIELDS, strict=True):
        if any(int(step) > size for step in re.findall(r"/(\d+)", field)):
            yield (
                f"'{field}' is past the range of the {name} field, where a step starts again each "
                "time round; for a steady gap write an interval such as 90m"
            )


def next_time(expression: str, zone: ZoneInfo, after: datetime) -> datetime:
    """Return the first due time strictly after `after`, in UTC.

    A fixed time is due once on the day of a clock change. One with a `*` follows the clock.
    """
    from croniter import croniter

    minute, hour, *_ = expression.split()
    fixed_time = not minute.startswith("*") and not hour.startswith("*")
    after = after.astimezone(UTC)
    start = after.astimezone(zone).replace(tzinfo=None, fold=0)
    # In a repeated hour, wall times that are behind us on the dial can still lie ahead.
    passes = _instants(start, zone)
    length_of_repeat = passes[-1] - passes[0]
    walls = croniter(
        expression,
        start - length_of_repeat,
        implement_cron_bug=True,
        max_years_between_matches=_YEARS_TO_SEARCH,
    )
    ahead: list[datetime] = []
    while True:
        wall = walls.get_next(datetime)
        instants = _instants(wall, zone)
        repeated = len(instants) > 1
        if fixed_time:
            instants = [first_instant(wall, zone)]
        ahead += [instant for instant in instants if instant > after]
        if ahead and not repeated:
            return min(ahead)


def first_instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """Return when the clock first shows `wall`, or the end of the gap if the clock skips it."""
    while not (instants := _instants(wall, zone)):
        wall = wall.replace(second=0) + _MINUTE
    return instants[0]


def _instants(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """List the moments at which the clock shows `wall`: none in a gap, two in a repeated hour."""
    folds = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(
        moment for moment in folds if moment.astimezone(zone).replace(tzinfo=None) == wall
    )
