"""Five-field cron as Debian's cron runs it, clock changes included.

croniter is only trusted with naive wall times: given a zone, it fires twice in a repeated hour.
"""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

_FIELDS = (("minute", 60), ("hour", 24), ("day", 31), ("month", 12), ("weekday", 7))
_NAMES = (
    (0, "sun mon tue wed thu fri sat"),
    (1, "jan feb mar apr may jun jul aug sep oct nov dec"),
)
_NUMBERS = {name: str(n) for first, names in _NAMES for n, name in enumerate(names.split(), first)}
_MINUTE = timedelta(minutes=1)
_YEARS_TO_SEARCH = 40  # 29 February on a given weekday can be that far off


def normalise(expression: str) -> str:
    """The expression in a form that croniter reads rightly. Raises ValueError if there is none."""
    fields = expression.lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f"'{expression}' has {len(fields)} fields; cron has five: minute hour day month weekday"
        )
    if any(re.search(r"(^|,)[rh]($|[(/,])", field) for field in fields):
        raise ValueError("cron's R and H are not supported; give a time, and `jitter` to spread it")
    fields[2::2] = ["*" if field == "?" else field for field in fields[2::2]]
    if not fields[2].startswith("*") and re.search(r"#|(^|,)l", fields[4]):
        # croniter would ask for both, where cron takes either.
        raise ValueError(f"'{expression}' names days in two ways; write a list of two expressions")
    fields[4] = re.sub(r"\b7-(0|sun)\b", "0-0", fields[4])
    normal = re.sub(r"\b(\w+)-(\w+)\b(/\d+)?", _without_empty_range, " ".join(fields))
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
    """croniter takes 9-9 for the whole range."""
    first, last = (_NUMBERS.get(end, end).lstrip("0") for end in span.group(1, 2))
    return span[1] if first == last else span[0]


@lru_cache
def oversized_steps(expression: str) -> list[str]:
    """Warnings for steps such as `*/90`, which do not mean what they seem to."""
    return [
        f"'{field}' is past the range of the {name} field, where a step starts again each time "
        "round; for a steady gap write an interval such as 90m"
        for field, (name, size) in zip(expression.split(), _FIELDS, strict=True)
        if any(int(step) > size for step in re.findall(r"/(\d+)", field))
    ]


def next_time(expression: str, zone: ZoneInfo, after: datetime) -> datetime:
    """The first firing strictly after `after`, in UTC."""
    from croniter import croniter

    minute, hour, *_ = expression.split()
    fixed_time = not minute.startswith("*") and not hour.startswith("*")
    after = after.astimezone(UTC)
    start = after.astimezone(zone).replace(tzinfo=None, fold=0)
    # In a repeated hour, wall times that are behind us on the dial can still lie ahead.
    passes = _instants(start, zone)
    walls = croniter(
        expression,
        start - (passes[-1] - passes[0]),
        implement_cron_bug=True,
        max_years_between_matches=_YEARS_TO_SEARCH,
    )
    ahead: list[datetime] = []
    while True:
        wall = walls.get_next(datetime)
        instants = _instants(wall, zone)
        repeated = len(instants) > 1
        if fixed_time:
            instants = instants[:1] or [first_instant(wall, zone)]
        ahead += [instant for instant in instants if instant > after]
        if ahead and not repeated:
            return min(ahead)


def first_instant(wall: datetime, zone: ZoneInfo) -> datetime:
    """When the clock first shows `wall`, or the end of the gap if the clock skips it."""
    while not (instants := _instants(wall, zone)):
        wall = wall.replace(second=0) + _MINUTE
    return instants[0]


def _instants(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """Every moment at which the clock shows `wall`: none in a gap, two in a repeated hour."""
    folds = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(i for i in folds if i.astimezone(zone).replace(tzinfo=None) == wall)
