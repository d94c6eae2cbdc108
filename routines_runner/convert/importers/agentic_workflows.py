"""GitHub Agentic Workflows: Markdown files with a workflow's frontmatter."""

import re
from pathlib import Path

from routines_runner.cadence.parse import parse_time
from routines_runner.convert.importers.task import Task, read_markdown
from routines_runner.definition.document import Data
from routines_runner.engines import ENGINES
from routines_runner.system.text import one_line

_ABOUT_THE_FILE = ("name", "source", "emoji")
# Expressions, templates and includes, which only GitHub fills in.
_FOREIGN = re.compile(r"\$\{\{[^{}]*\}\}|\{\{#[^{}]*\}\}|^@(?:include|import)\b.*", re.MULTILINE)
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


def read_workflow(file: Path) -> Task | None:
    """Read a workflow. A file with no `on` is a fragment or no workflow, and gives None."""
    task, fields = read_markdown(file, file.stem)
    if "on" not in fields:
        return None
    task.keys["description"] = fields.pop("description", None)
    _carry_triggers(task, fields.pop("on"))
    _carry_engine(task, fields.pop("engine", {}))
    if minutes := fields.pop("timeout-minutes", None) or fields.pop("timeout_minutes", None):
        task.keys["timeout"] = f"{minutes}m"
    task.keys["permissions"] = "edit" if _edits_files(fields) else "read-only"
    task.keys["worktree"] = True
    if rest := [f"`{key}`" for key in fields if key not in _ABOUT_THE_FILE]:
        task.lost.append(f"{', '.join(rest)}; name the commands that it needs in `allowed_tools`")
    if foreign := dict.fromkeys(_FOREIGN.findall(task.prompt)):
        task.lost.append(f"in the prompt, these stay as text: {one_line(', '.join(foreign))}")
    return task


def _edits_files(fields: dict[str, Data]) -> bool:
    tools = _mapping(fields.get("tools"))
    outputs = _mapping(fields.get("safe-outputs"))
    return "edit" in tools or "create-pull-request" in outputs


def _carry_triggers(task: Task, on: Data) -> None:
    triggers = _by_name(on)
    if schedule := triggers.pop("schedule", None):
        _carry_schedule(task, schedule if isinstance(schedule, list) else [schedule])
    _carry_inputs(task, _mapping(triggers.pop("workflow_dispatch", None)))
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
    declared = _mapping(dispatch.get("inputs"))
    inputs = {name: _mapping(about).get("default", "") for name, about in declared.items()}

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


def _carry_engine(task: Task, engine: Data) -> None:
    fields = dict(engine) if isinstance(engine, dict) else {"id": engine}
    name = str(fields.pop("id", ""))
    if name in ENGINES:
        task.keys["engine"] = name
        task.keys["model"] = fields.pop("model", None)
        task.keys["max_turns"] = fields.pop("max-turns", None)
        if fields:
            task.lost.append(f"under `engine`: {', '.join(fields)}")
    elif name:
        task.lost.append(f"the engine {name}; it runs on your default one")


def _mapping(data: object) -> dict[str, Data]:
    return data if isinstance(data, dict) else {}
