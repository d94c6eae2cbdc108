"""From the text of `frequency`, `timezone` and `active_hours` to a cadence.

Each function raises ValueError with a message of the form "what is wrong; what would be right".
"""

import re
from collections.abc import Sequence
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
    city = "/" + text.lower().replace(" ", "_")
    near = [name for lower, name in zones.items() if lower.endswith(city)]
    # "UTC+2" is spelt much like "UTC", and is two hours from it.
    hint = did_you_mean(min(near, default=text), zones.values()) if near or "/" in text else ""
    hint = hint or "; use an IANA name such as Europe/Berlin"
    raise ValueError(f"'{text}' is not a time zone{hint}")


def parse_time(text: str) -> time:
    if match := _TIME.fullmatch(re.sub(r"([ap])\.m\.?", r"\1m", text.strip().lower())):
        hour, minute, half = int(match["hour"]), int(match["minute"] or 0), match["half"]
        if minute < 60 and (1 <= hour <= 12 if half else hour < 24):
            return time(hour % 12 + 12 * (half == "pm") if half else hour, minute)
    raise ValueError(f"'{text.strip()}' is not a time of day; write one like 09:00, 17:30 or 9am")


def parse_active_hours(text: str) -> ActiveHours:
    ends = re.split(r"-|–| to ", text)
    if len(ends) != 2:
        raise ValueError(f"'{text}' is not a span of hours; write one like 07:00-22:00")
    hours = ActiveHours(parse_time(ends[0]), parse_time(ends[1].replace("24:00", "00:00")))
    bare = [int(end) for end in ends if end.strip().isdecimal() and end.strip()[0] != "0"]
    wraps_by_day = hours.closes < hours.opens <= time(12)
    if any(hour <= 12 for hour in bare) and (wraps_by_day or "m" in text.lower()):
        raise ValueError(f"'{text}' may mean morning or afternoon; write one like 09:00-17:00")
    if hours.opens == hours.closes:
        raise ValueError(f"'{text}' opens and closes at one time; for all day, leave the key out")
    return hours


def parse_frequency(forms: Sequence[str], zone: str | None) -> Cadence:
    """One form, or several wall-clock ones. `zone` is the file's `timezone`, if it has one."""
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
        form, named = form[prefix.end() :], parse_zone(prefix[1])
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
    interval = re.sub(r"^@?every (?=\d)", "", re.sub(r"^every (?=[a-z])", "1 ", form))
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
    try:
        if ":" not in text:
            raise ValueError
        return parse_moment(text, zone)
    except ValueError:
        raise ValueError(f"'{text}' is not a date and time; write once:2027-01-05T09:00") from None


def parse_moment(text: str, zone: str) -> datetime:
    """An ISO 8601 time, taken to be in `zone` if it has no offset."""
    moment = datetime.fromisoformat(text.upper())
    if not 1970 < moment.year < 9000:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else cron.first_instant(moment, ZoneInfo(zone))


def _with_period(form: str) -> str:
    form = re.sub(r"^every day\b", "daily", re.sub(r"^every (weekday|weekend)\b", r"\1s", form))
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
    """Cron's day, month and weekday for a form in words."""
    form, period, rest = named.string, named["period"], named["time"] or ""
    if named["date"]:
        return f"{_day_of_month(named['date'])} * *"
    if named["days"] or re.match(WEEKDAY, rest):
        numbers = [_weekday_number(day) for day in re.split(_AND, named["days"] or rest)]
        if period != "weekly" or None in numbers:
            raise ValueError(f"'{form}' names a day wrongly; write one like weekly:mon,fri:17:00")
        return f"* * {','.join(sorted(set(map(str, numbers))))}"
    if period in ("weekly", "monthly") and rest.isdecimal() and " at " not in form:
        raise ValueError(
            f"'{form}' may mean a day or an hour; "
            "write a time in full, as in monthly:09:00, or a day and a time, as in monthly:15:09:00"
        )
    return _DAY_FIELDS[period]


def _weekday_number(day: str) -> int | None:
    return next((n for n, name in enumerate(_WEEKDAYS) if name.startswith(day.rstrip("s"))), None)


def _day_of_month(date: str) -> str:
    if date.startswith("last"):
        return "l"
    if not 1 <= (day := int(date.rstrip("stndrh"))) <= 31:
        raise ValueError(f"'{date}' is not a day of the month; write 1 to 31, or last")
    return str(day)
