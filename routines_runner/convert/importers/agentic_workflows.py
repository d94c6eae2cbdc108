"""GitHub Agentic Workflows: Markdown files with a workflow's frontmatter."""

import re
from pathlib import Path

from routines_runner.cadence.parse import parse_time
from routines_runner.convert.importers.task import Task, read_markdown
from routines_runner.definition.document import Data
from routines_runner.engines import ENGINES
from routines_runner.system.text import one_line

_ABOUT_THE_FILE = ("name", "source", "emoji")
_FOREIGN = re.compile(r"\$\{\{[^{}]*\}\}|\{\{#[^{}]*\}\}|^@(?:include|import)\b.*", re.MULTILINE)
_INPUT = re.compile(r"\$\{\{\s*(?:github\.event\.)?inputs\.([\w-]+)\s*\}\}")
_PERIOD = re.compile(
    r"(?:daily|weekly(?: on (?P<day>sun|mon|tue|wed|thu|fri|sat)[a-z]*)?)"
    r"(?: (?:around|at|between) (?P<time>\S+)(?: utc(?P<offset>[-+]\d\d?)(?::00)?)?(?: and .+)?)?"
)
_INTERVALS = {"bi-weekly": "14d", "tri-weekly": "21d", "every 1mo": "monthly"}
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
    tools, outputs = (_mapping(fields.get(key, "")) for key in ("tools", "safe-outputs"))
    edits = "edit" in tools or "create-pull-request" in outputs
    task.keys |= {"permissions": "edit" if edits else "read-only", "worktree": True}
    if rest := [f"`{key}`" for key in fields if key not in _ABOUT_THE_FILE]:
        task.lost.append(f"{', '.join(rest)}; name the commands that it needs in `allowed_tools`")
    if foreign := dict.fromkeys(_FOREIGN.findall(task.prompt)):
        task.lost.append(f"in the prompt, these stay as text: {one_line(', '.join(foreign))}")
    return task


def _carry_triggers(task: Task, on: Data) -> None:
    if isinstance(on, str):
        on = {"schedule": on} if _SCHEDULE_WORDS.match(on) else [*on.split()]
    triggers = dict(on) if isinstance(on, dict) else dict.fromkeys(map(str, on), "")
    if schedule := triggers.pop("schedule", None):
        _carry_schedule(task, schedule if isinstance(schedule, list) else [schedule])
    declared = _mapping(_mapping(triggers.pop("workflow_dispatch", "")).get("inputs", ""))
    inputs = {name: _mapping(spec).get("default", "") for name, spec in declared.items()}
    task.keys["inputs"] = inputs
    task.prompt = _INPUT.sub(
        lambda found: f"{{{{ inputs.{found[1]} }}}}" if found[1] in inputs else found[0],
        task.prompt,
    )
    if triggers:
        task.lost.append(f"under `on`: {', '.join(triggers)}")


def _carry_schedule(task: Task, entries: list[Data]) -> None:
    forms: dict[str, list[str]] = {}  # by zone
    for entry in (e if isinstance(e, dict) else {"cron": e} for e in entries):
        written = " ".join(str(entry.get("cron", "")).lower().split())
        form, zone = _translate(written)
        forms.setdefault(str(entry.get("timezone", zone)), []).append(form)
        if form != written:
            task.lost.append(f"the time that GitHub picks for '{written}'; it is '{form}' here")
    (zone, first), *others = forms.items()
    task.keys |= {"frequency": first[0] if len(first) == 1 else first, "timezone": zone}
    task.lost += [f"{', '.join(more)} in a second time zone, {zone}" for zone, more in others]


def _translate(written: str) -> tuple[str, str]:
    """Return a `frequency` and its zone. What is not known is left for validation to judge."""
    words = written.removesuffix(" on weekdays")
    on_weekdays = words != written
    if hours := on_weekdays and re.fullmatch(r"hourly|every (\d+) ?h(?:ours?)?", words):
        return f"0 */{hours[1] or 1} * * 1-5", "UTC"
    if not (match := _PERIOD.fullmatch(words)):
        return _INTERVALS.get(written, written), "UTC"
    named = {None: "09:00", "noon": "12:00", "midnight": "00:00"}
    try:
        at = parse_time(named.get(match["time"]) or match["time"])
    except ValueError:
        return written, "UTC"
    period = f"weekly:{match['day'] or 'mon'}" if words.startswith("weekly") else "daily"
    offset = int(match["offset"] or 0)
    zone = f"Etc/GMT{-offset:+}" if offset else "UTC"  # these zones have the sign reversed
    return f"{'weekdays' if on_weekdays else period}:{at:%H:%M}", zone


def _carry_engine(task: Task, engine: Data) -> None:
    fields = dict(engine) if isinstance(engine, dict) else {"id": engine}
    name = str(fields.pop("id", ""))
    if name in ENGINES:
        task.keys |= {"engine": name, "model": fields.pop("model", None)}
        task.keys["max_turns"] = fields.pop("max-turns", None)
        task.lost += [f"under `engine`: {', '.join(fields)}"] if fields else []
    elif name:
        task.lost.append(f"the engine {name}; it runs on your default one")


def _mapping(data: Data) -> dict[str, Data]:
    return data if isinstance(data, dict) else {}
