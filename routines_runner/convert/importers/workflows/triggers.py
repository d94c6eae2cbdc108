"""A workflow's `on`: its schedule and its inputs."""

import re

from routines_runner.cadence.parse import parse_time
from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import mapping
from routines_runner.definition.document import Data

_INPUT = re.compile(r"\$\{\{\s*(?:github\.event\.)?inputs\.([\w-]+)\s*\}\}")
_EVERY_FEW_HOURS = re.compile(r"hourly|every (?P<hours>\d+) ?h(?:ours?)?")
_PERIOD = re.compile(
    r"(?:daily|weekly(?: on (?P<day>sun|mon|tue|wed|thu|fri|sat)[a-z]*)?)"
    r"(?: (?:around|at|between) (?P<time>\S+)(?: utc(?P<offset>[-+]\d\d?)(?::00)?)?(?: and .+)?)?"
)
_INTERVALS = {"bi-weekly": "14d", "tri-weekly": "21d", "every 1mo": "monthly"}
_NAMED_TIMES = {"noon": "12:00", "midnight": "00:00"}
_USUAL_TIME = "09:00"
_SCHEDULE_WORDS = re.compile(r"daily|hourly|(bi-|tri-)?weekly|monthly|every |[\d*]")


def carry_triggers(task: Task, on: Data) -> None:
    triggers = _by_name(on)
    if schedule := triggers.pop("schedule", None):
        _carry_schedule(task, schedule if isinstance(schedule, list) else [schedule])
    _carry_inputs(task, mapping(triggers.pop("workflow_dispatch", None)))
    if triggers:
        task.lost.append(f"under `on`: {', '.join(triggers)}")


def _by_name(on: Data) -> dict[str, Data]:
    """Return `on` as a mapping. It may also be a list of names, or a schedule or names in words."""
    if isinstance(on, dict):
        return dict(on)
    if isinstance(on, list):
        return {str(name): "" for name in on}
    if _SCHEDULE_WORDS.match(on):
        return {"schedule": on}
    return dict.fromkeys(on.split(), "")


def _carry_inputs(task: Task, dispatch: dict[str, Data]) -> None:
    declared = mapping(dispatch.get("inputs"))
    inputs = {name: mapping(about).get("default", "") for name, about in declared.items()}

    def placeholder(expression: re.Match[str]) -> str:
        name = expression[1]
        return "{{ inputs." + name + " }}" if name in inputs else expression[0]

    task.keys["inputs"] = inputs
    task.prompt = _INPUT.sub(placeholder, task.prompt)


def _carry_schedule(task: Task, entries: list[Data]) -> None:
    """Carry over the entries that are in the first one's time zone, as a routine has only one."""
    by_zone: dict[str, list[str]] = {}
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {"cron": entry}
        words = str(fields.get("cron", "")).lower().split()
        written = " ".join(words)
        frequency, zone = _translate(written)
        zone = str(fields.get("timezone", zone))
        by_zone.setdefault(zone, []).append(frequency)
        if frequency != written:
            task.lost.append(
                f"the time that GitHub picks for '{written}'; it is '{frequency}' here"
            )
    zone, *other_zones = by_zone
    frequencies = by_zone[zone]
    task.keys["frequency"] = frequencies[0] if len(frequencies) == 1 else frequencies
    task.keys["timezone"] = zone
    for other in other_zones:
        task.lost.append(f"{', '.join(by_zone[other])} in a second time zone, {other}")


def _translate(written: str) -> tuple[str, str]:
    """Return a `frequency` and its zone. What is not known is left for validation to judge."""
    words = written.removesuffix(" on weekdays")
    on_weekdays = words != written
    if on_weekdays and (every := _EVERY_FEW_HOURS.fullmatch(words)):
        return f"0 */{every['hours'] or 1} * * 1-5", "UTC"
    period = _PERIOD.fullmatch(words)
    if period is None:
        return _INTERVALS.get(written, written), "UTC"
    time = period["time"] or _USUAL_TIME
    try:
        at = parse_time(_NAMED_TIMES.get(time, time))
    except ValueError:
        return written, "UTC"
    if on_weekdays:
        days = "weekdays"
    elif words.startswith("weekly"):
        days = f"weekly:{period['day'] or 'mon'}"
    else:
        days = "daily"
    return f"{days}:{at:%H:%M}", _zone_at(int(period["offset"] or 0))


def _zone_at(offset: int) -> str:
    if offset == 0:
        return "UTC"
    return f"Etc/GMT{-offset:+}"  # these zones have the sign reversed
