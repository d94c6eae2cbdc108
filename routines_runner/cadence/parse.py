"""From the text of `frequency`, `timezone` and `active_hours` to a cadence.

Each function raises ValueError with a message of the form "what is wrong; what would be right".
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from routines_runner.cadence import cron
from routines_runner.cadence.durations import looks_like_duration, parse_duration
from routines_runner.cadence.model import ActiveHours, Cadence
from routines_runner.errors import did_you_mean

_ON_DEMAND = ("on-demand", "on demand", "on_demand", "ondemand", "manual")
_ALIASES = {
    "hourly": "0 * * * *",
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_DAY_FIELDS = {
    "daily": "* * *",
    "weekdays": "* * 1-5",
    "weekends": "* * 6,0",
    "weekly": "* * 1",
    "monthly": "1 * *",
}
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
WEEKDAY = r"(?:sun|mon(?!th)|tue|wed|thu|fri|sat)[a-z]*"
_AND = r"(?:,? and |, ?)"
# A bare number is a day of the month only before a whole time, as `monthly:18:00` is six o'clock.
_DATE = r"last(?: day)?|\d\d?(?:st|nd|rd|th|(?=:\d\d?:|:\d ?[ap]| at ))"
_NAMED = re.compile(
    rf"(?P<period>{'|'.join(_DAY_FIELDS)})"
    rf"(?:(?<=monthly)[: ]+(?:on )?(?:the )?(?P<date>{_DATE})"
    rf"|[: ]+(?:on )?(?P<days>{WEEKDAY}(?:{_AND}{WEEKDAY})*))?"
    r"(?:[: ]+(?:at )?(?P<time>.+))?"
)
_EVERY_OTHER = re.compile(rf"every other (?:week\b|(?={WEEKDAY}))")
_TIME = re.compile(r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d))? ?(?P<half>am|pm)?")
_EXAMPLES = "write one like 15m, hourly, daily:09:00, weekly:fri:17:00, '0 9 * * 1-5' or on-demand"


def machine_zone() -> str:
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except LookupError as error:
        raise ValueError(
            "this machine's time zone has no IANA name; set `timezone`, such as Europe/Berlin"
        ) from error


@cache
def parse_zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (LookupError, ValueError, OSError):
        zones = {name.lower(): name for name in available_timezones()}
    if text.lower() in zones:
        return zones[text.lower()]
    hint = _zone_hint(text, zones.values()) or "; use an IANA name such as Europe/Berlin"
    raise ValueError(f"'{text}' is not a time zone{hint}")


def _zone_hint(text: str, zones: Collection[str]) -> str:
    city = "/" + text.lower().replace(" ", "_")
    if of_that_city := [zone for zone in zones if zone.lower().endswith(city)]:
        return did_you_mean(min(of_that_city), zones)
    if "/" in text:
        return did_you_mean(text, zones)
    return ""  # "UTC+2" is spelt much like "UTC", and is two hours from it


def parse_time(text: str) -> time:
    plain = re.sub(r"([ap])\.m\.?", r"\1m", text.strip().lower())
    if match := _TIME.fullmatch(plain):
        hour = int(match["hour"])
        minute = int(match["minute"] or 0)
        hours = range(1, 13) if match["half"] else range(24)
        if hour in hours and minute < 60:
            return time(hour_of_day(hour, match["half"]), minute)
    raise ValueError(f"'{text.strip()}' is not a time of day; write one like 09:00, 17:30 or 9am")


def hour_of_day(hour: int, half: str | None) -> int:
    """Return the hour from 0 to 23. `half` is "am", "pm" or None."""
    if half == "am":
        return hour % 12
    if half == "pm":
        return hour % 12 + 12
    return hour


def parse_active_hours(text: str) -> ActiveHours:
    ends = re.split(r"-|–| to ", text)
    if len(ends) != 2:
        raise ValueError(f"'{text}' is not a span of hours; write one like 07:00-22:00")
    hours = ActiveHours(parse_time(ends[0]), parse_time(ends[1].replace("24:00", "00:00")))
    wraps_by_day = hours.closes < hours.opens <= time(12)  # as 9-5 does
    has_am_or_pm = "m" in text.lower()  # as 1-5pm has
    if any(map(_could_be_am_or_pm, ends)) and (wraps_by_day or has_am_or_pm):
        raise ValueError(f"'{text}' may mean morning or afternoon; write one like 09:00-17:00")
    if hours.opens == hours.closes:
        raise ValueError(f"'{text}' opens and closes at one time; for all day, leave the key out")
    return hours


def _could_be_am_or_pm(text: str) -> bool:
    hour = text.strip()
    return hour.isdecimal() and not hour.startswith("0") and int(hour) <= 12


def parse_frequency(forms: Sequence[str], zone: str | None) -> Cadence:
    """Read one form, or several wall-clock ones. `zone` is the file's `timezone`, if any."""
    parts = [_parse_form(" ".join(form.split()), zone) for form in forms]
    if len(parts) == 1:
        return parts[0]
    if not parts or not all(part.crons for part in parts):
        raise ValueError("a list holds only wall-clock forms; write [daily:09:00, daily:17:00]")
    if any(part.fortnightly for part in parts):
        raise ValueError("`every other` cannot be part of a list; give it a routine of its own")
    if len({part.zone for part in parts}) > 1:
        raise ValueError("the list names several time zones; set one with `timezone`")
    crons = tuple(expression for part in parts for expression in part.crons)
    return Cadence(", ".join(part.text for part in parts), parts[0].zone, crons=crons)


def _parse_form(text: str, zone: str | None) -> Cadence:
    form = text.lower()
    if prefix := re.match(r"(?:CRON_)?TZ=(\S+) ", text, re.IGNORECASE):
        form = form[prefix.end() :]
        named = parse_zone(prefix[1])
        if zone not in (None, named):
            raise ValueError(f"CRON_TZ says {named} and `timezone` says {zone}; keep one of them")
        zone = named
    zone = zone or machine_zone()
    if form in _ON_DEMAND:
        return Cadence("on-demand", zone)
    if form.startswith("once"):
        return Cadence(text, zone, once=_parse_once(form.removeprefix("once").strip(": "), zone))
    if form == "auto" or form.startswith("auto:"):
        return Cadence(text, zone, pace=_parse_pace(form.partition(":")[2] or "1m-1h"))
    if other := _EVERY_OTHER.match(form):
        weekly = _to_cron(f"weekly {form[other.end() :]}".strip())
        return Cadence(text, zone, crons=(weekly,), fortnightly=True)
    interval = re.sub(r"^every (?=[a-z])", "1 ", form)  # every hour
    interval = re.sub(r"^@?every (?=\d)", "", interval)  # every 4 hours
    if looks_like_duration(interval) or interval.isdecimal():
        return Cadence(text, zone, every=_parse_interval(interval))
    return Cadence(text, zone, crons=(_to_cron(form),))


def _parse_interval(text: str) -> float:
    seconds = parse_duration(text)
    if seconds < 1:
        raise ValueError(f"'{text}' is too short; the least is 1s")
    return seconds


def _parse_pace(text: str) -> tuple[float, float]:
    bounds = [_parse_interval(bound) for bound in text.split("-")]
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError(f"'{text}' is not a shortest and a longest wait; write auto:5m-24h")
    return bounds[0], bounds[1]


def _parse_once(text: str, zone: str) -> datetime:
    if ":" in text:  # a date alone is not enough
        with suppress(ValueError):
            return parse_moment(text, zone)
    raise ValueError(f"'{text}' is not a date and time; write once:2027-01-05T09:00")


def parse_moment(text: str, zone: str) -> datetime:
    """Read an ISO 8601 time, which is in `zone` unless it has an offset."""
    moment = datetime.fromisoformat(text.upper())
    if not 1970 < moment.year < 9000:
        raise ValueError(f"the year {moment.year} is out of range")
    if moment.tzinfo:
        return moment.astimezone(UTC)
    return cron.first_instant(moment, ZoneInfo(zone))


def _with_period(form: str) -> str:
    """Turn `every day`, `every weekend` or `every friday` into a form that starts with a period."""
    form = re.sub(r"^every day\b", "daily", form)
    form = re.sub(r"^every (weekday|weekend)\b", r"\1s", form)
    return re.sub(rf"^every (?={WEEKDAY})", "weekly ", form)


@cache
def _to_cron(form: str) -> str:
    if form in _ALIASES:
        return _ALIASES[form]
    if named := _NAMED.fullmatch(_with_period(form)):
        days = _day_fields(named)
        at = parse_time(named["time"] or "09:00")
        return f"{at.minute} {at.hour} {days}"
    if re.match(r"(?:[\d*]|[rh]\b)\S* [\d*rh]", form):
        return cron.normalise(form)
    raise ValueError(f"'{form}' is not a frequency; {_EXAMPLES}")


def _day_fields(named: re.Match[str]) -> str:
    """Return cron's day, month and weekday for a form in words."""
    form = named.string
    period = named["period"]
    rest = named["time"] or ""
    if named["date"]:
        return f"{_day_of_month(named['date'])} * *"
    if named["days"] or re.match(WEEKDAY, rest):
        numbers = [_weekday_number(day) for day in re.split(_AND, named["days"] or rest)]
        if period != "weekly" or None in numbers:
            raise ValueError(f"'{form}' names a day wrongly; write one like weekly:mon,fri:17:00")
        weekdays = sorted({str(number) for number in numbers})
        return f"* * {','.join(weekdays)}"
    if period in ("weekly", "monthly") and rest.isdecimal() and " at " not in form:
        raise ValueError(
            f"'{form}' may mean a day or an hour; "
            "write a time in full, as in monthly:09:00, or a day and a time, as in monthly:15:09:00"
        )
    return _DAY_FIELDS[period]


def _weekday_number(day: str) -> int | None:
    for number, name in enumerate(_WEEKDAYS):
        if name.startswith(day.rstrip("s")):
            return number
    return None


def _day_of_month(date: str) -> str:
    if date.startswith("last"):
        return "l"
    day = int(re.sub("st|nd|rd|th", "", date))
    if not 1 <= day <= 31:
        raise ValueError(f"'{date}' is not a day of the month; write 1 to 31, or last")
    return str(day)
