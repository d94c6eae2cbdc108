"""Times in words."""

from datetime import datetime

from routines_runner.cadence.durations import format_duration
from routines_runner.system import clock


def moment(at: datetime, now: datetime) -> str:
    """Return words such as "Tue 2027-01-05 02:00 (in 6h 12m)"."""
    return f"{clock.stamp(at)} ({relative(at, now)})"


def relative(at: datetime, now: datetime) -> str:
    """Return words such as "in 6h 12m" or "3d ago"."""
    seconds = round((at - now).total_seconds())
    if seconds == 0:
        return "now" if at >= now else "just now"
    gap = format_duration(abs(seconds))
    if seconds > 0:
        return f"in {gap}"
    return f"{gap.partition(' ')[0]} ago"
