"""A cadence in words."""

from zoneinfo import ZoneInfo

from routines_runner.cadence.cron import oversized_steps
from routines_runner.cadence.durations import format_duration
from routines_runner.cadence.model import Cadence


def describe(cadence: Cadence) -> str:
    """Return words such as "at 09:00, Monday through Friday (Europe/Berlin)"."""
    if cadence.on_demand:
        return "on demand"
    words = _rhythm(cadence)
    if cadence.active:
        words += f", within {cadence.active}"
    if cadence.jitter:
        words += f", up to {format_duration(cadence.jitter)} later"
    return f"{words} ({cadence.zone})"


def brief(cadence: Cadence) -> str:
    """Return the cadence as it was written, with its zone."""
    if cadence.on_demand:
        return cadence.text
    return f"{cadence.text} ({cadence.zone})"


def _rhythm(cadence: Cadence) -> str:
    if cadence.every:
        return f"every {format_duration(cadence.every)}"
    if cadence.once:
        return f"once, on {cadence.once.astimezone(ZoneInfo(cadence.zone)):%a %Y-%m-%d at %H:%M}"
    if cadence.pace:
        shortest, longest = map(format_duration, cadence.pace)
        return f"at its own pace, every {shortest} to {longest}"
    words = "; ".join(map(_cron_words, cadence.crons))
    return f"{words}, every other week" if cadence.fortnightly else words


def _cron_words(expression: str) -> str:
    from cron_descriptor import FormatError, Options, get_description

    if any(oversized_steps(expression)):  # the library would take it at its word
        return f"by the cron expression {expression}"
    minute, hour, day, month, weekday = expression.split()
    if not day.startswith("*") and not weekday.startswith("*"):
        # Cron fires when either day field matches, which the library words as both.
        halves = (f"{minute} {hour} {day} {month} *", f"{minute} {hour} * {month} {weekday}")
        return "; ".join(map(_cron_words, halves))
    options = Options(use_24hour_time_format=True, locale_code="en_US")
    try:
        words: str = get_description(expression, options).replace("only on", "on")
    except FormatError:  # it knows fewer spellings than croniter does
        return f"by the cron expression {expression}"
    if minute.isdigit() and hour.isdigit() and (day, month, weekday) == ("*", "*", "*"):
        words += " every day"
    return words[0].lower() + words[1:]
