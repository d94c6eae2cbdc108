"""A time to come, as people say it: `in an hour`, `tomorrow 9am`, `friday 17:00 Europe/Berlin`.

dateparser finds the day. The time of day and the zone are read here, since it drops an hour that it
cannot place, takes `ET` for winter time all year, and at a month's end puts `9am` in the past.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from routines_runner.cadence.cron import first_instant
from routines_runner.cadence.durations import parse_duration
from routines_runner.cadence.parse import hour_of_day, parse_moment, parse_zone

_ZONE = re.compile(r"\s+(utc|gmt|[a-z]+/[a-z_/-]+)$", re.IGNORECASE)
_ABBREVIATED_ZONE = re.compile(r"\s(?!SAT|OCT|SEPT)[A-Z]{1,3}T$")
_TIME_OF_DAY = re.compile(
    r"(?:\bat )?(?:\b(?P<word>noon|midnight)\b|"
    r"(?<![\w:.+-])(?P<hour>\d\d?)(?=:\d\d|(?:\.\d\d)? ?[ap]m)"
    r"(?:[:.](?P<minute>\d\d))?(?::(?P<second>\d\d))?\s*(?P<half>[ap]m)?\b)"
)
_LATE = re.compile(r"tonight|evening|afternoon")
_PART_OF_DAY = re.compile(r"\b(?:tonight|(?:this |in the )?(?:morning|afternoon|evening))\b")
_WEEKDAY = re.compile(r"(?:on |this |(next ))?((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)")
_ELAPSED = re.compile(r"(?<![a-z])(?:hours?|hrs?|min(?:ute)?s?|sec(?:ond)?s?)\b")
# What gives a number its meaning: a unit, the name of a month, or the order of ISO 8601.
_PLACES_A_NUMBER = re.compile(
    rf"{_ELAPSED.pattern}|\b(?:days?|weeks?|months?|years?)\b|\d{{4}}-\d\d-\d\d"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
)
_EXAMPLES = "write one like 'in 45 minutes', 'tomorrow 9am' or 2027-01-05T09:00"


def parse_spoken(text: str, now: datetime, zone: str) -> datetime:
    """Return the time in UTC. A ValueError's message is worded to follow the text."""
    with suppress(ValueError):
        return now + timedelta(seconds=parse_duration(re.sub(r"(?i)^(in\s+|\+)", "", text)))
    wall = now.astimezone(ZoneInfo(zone)).replace(tzinfo=None, microsecond=0)
    if named := _ZONE.search(text):
        text = text[: named.start()]
        zone = _zone(named[1])
    if _ABBREVIATED_ZONE.search(text):
        raise ValueError("abbreviates its time zone; write UTC or a name like America/New_York")
    if not text.isdecimal():
        with suppress(ValueError):
            return parse_moment(text, zone)
    text = " ".join(text.lower().replace(",", " ").split())
    text = text.replace("half an hour", "30 minutes")
    if clock := _TIME_OF_DAY.search(text):
        day = _PART_OF_DAY.sub("", text.replace(clock[0], "", 1)).strip()
        walls = [datetime.combine(date, _time_of_day(clock, text)) for date in _days(day, wall)]
    elif _ELAPSED.search(text):  # which a clock change does not stretch
        return now + (_look_up(text, wall) - wall)
    else:
        walls = [_look_up(_WEEKDAY.sub(r"\2", text), wall)]
    moments = [moment for wall in walls for moment in _instants(wall, ZoneInfo(zone))]
    return next((moment for moment in moments if moment > now), moments[-1])


def _zone(name: str) -> str:
    try:
        return parse_zone(name if "/" in name else "UTC")
    except ValueError:
        raise ValueError("names an unknown time zone; write one like Europe/Berlin") from None


def _time_of_day(clock: re.Match[str], text: str) -> time:
    if clock["word"]:
        return time(12 if clock["word"] == "noon" else 0)
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    last_hour = 12 if clock["half"] else 23
    if hour > last_hour or max(minute, second) > 59:
        raise ValueError("has no such time of day; write one like 9am or 21:30")
    if clock["half"]:
        hour = hour_of_day(hour, clock["half"])
    elif 0 < hour < 12 and _LATE.search(text):
        hour += 12
    return time(hour, minute, second)


def _days(text: str, wall: datetime) -> list[datetime]:
    """List the days that the words may mean. The first that is still to come counts."""
    today = datetime.combine(wall, time())
    if not text:  # another zone may be a day behind or ahead
        return [today + timedelta(days=days) for days in (-1, 0, 1, 2)]
    if weekday := _WEEKDAY.fullmatch(text):
        coming = _look_up(weekday[2], today)
        if weekday[1]:  # "next friday" is never today
            return [coming]
        return [coming - timedelta(days=7), coming]
    return [_look_up(text, today, "current_period"), _look_up(text, today)]


def _look_up(
    text: str, wall: datetime, prefer: Literal["current_period", "future"] = "future"
) -> datetime:
    """Have dateparser read the words. It gets the wall clock as UTC, which has no clock changes."""
    unclear_number = r"\bat \d" if _PLACES_A_NUMBER.search(text) else r"\d"
    if re.search(unclear_number, text):
        raise ValueError(f"has a number that could mean several things; {_EXAMPLES}")
    import dateparser

    found = dateparser.parse(
        text,
        languages=["en"],
        settings={"RELATIVE_BASE": wall, "PREFER_DATES_FROM": prefer, "TIMEZONE": "UTC"},
    )
    if found is None or found.tzinfo or len(text) < len("mon"):  # it reads "a" as January
        raise ValueError(f"is not a time; {_EXAMPLES}")
    return found


def _instants(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """List when the clock first and last shows `wall`, which differ in a repeated hour."""
    first = first_instant(wall, zone)
    return [first, max(first, wall.replace(tzinfo=zone, fold=1).astimezone(UTC))]
