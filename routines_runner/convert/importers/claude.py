"""Claude Code's `scheduled_tasks.json`, and Claude Desktop's `scheduled-tasks/<name>/SKILL.md`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from routines_runner.cadence.parse import parse_frequency
from routines_runner.convert.importers.task import Task, read_markdown, read_text
from routines_runner.definition.keys import canonical_key
from routines_runner.definition.near_misses import meant
from routines_runner.errors import JSON_ERRORS, UsageError
from routines_runner.models.routine import Permissions
from routines_runner.system import clock
from routines_runner.system.text import one_line

_DESKTOP_FOLDERS = ("Library/Application Support/Claude", ".config/Claude")
_CARRIED = ("description", "frequency", "timezone", "model", "disallowed_tools")
_READ_ONLY = ("plan", "read-only")
_Milliseconds = Annotated[float, Meta(ge=0, le=1e14)]


class _CodeTask(Struct, rename="camel"):
    id: str
    cron: str
    prompt: str
    created_at: _Milliseconds | None = None
    recurring: bool = False


class _CodeFile(Struct):
    tasks: list[_CodeTask]


class _DesktopTask(Struct, rename="camel"):
    id: str
    cron_expression: str | None = None
    fire_at: _Milliseconds | datetime | None = None
    model: str | None = None
    cwd: str | None = None
    permission_mode: str | None = None
    approved_permissions: list[object] | None = None


class _DesktopFile(Struct, rename="camel"):
    scheduled_tasks: list[_DesktopTask]


def read_code_tasks(file: Path) -> Iterator[Task]:
    try:
        entries = msgspec.json.decode(read_text(file), type=_CodeFile).tasks
    except JSON_ERRORS as error:
        raise UsageError(f"it is not Claude Code's scheduled_tasks.json: {error}") from None
    for entry in entries:
        first_line = entry.prompt.strip().partition("\n")[0]
        task = Task(name=_name_for(entry), prompt=entry.prompt)
        task.keys["description"] = one_line(first_line, 80)
        task.lost.append("the conversation that it ran in, and that session's permissions")
        task.keys["frequency"] = entry.cron if entry.recurring else _only_time(task, entry)
        yield task


def _name_for(entry: _CodeTask) -> str:
    """Make a name of the prompt's first three words and the task's id."""
    words = re.findall(r"[^\W_]{1,12}", entry.prompt.lower())
    id = re.sub(r"\W", "", entry.id)
    return "-".join([*words[:3], id[:12]])


def read_desktop_task(file: Path, root: Path) -> Task:
    task, fields = read_markdown(file, file.parent.name)
    for spelling, value in fields.items():
        key = canonical_key(spelling)
        if key and key in _CARRIED:
            task.keys[key] = value
        elif _only_reads(spelling, value):
            task.keys["permissions"] = Permissions.READ_ONLY.value
        elif spelling != "name":
            task.lost.append(f"`{spelling}`")
    entry = next((entry for entry in _desktop_tasks() if entry.id == task.name), None)
    if entry:
        _add_settings(task, entry, root)
    elif "frequency" not in task.keys:
        task.lost.append("its schedule, model and permissions, which the app keeps elsewhere")
    return task


def _only_reads(spelling: str, value: object) -> bool:
    """Say whether the key forbids edits. Without it the routine would gain permissions."""
    return meant(spelling, ["permissions", "permissionMode"]) is not None and value in _READ_ONLY


def _desktop_tasks() -> Iterator[_DesktopTask]:
    """Read the app's own list, which has all but the prompts. Its form is not documented."""
    for folder in _DESKTOP_FOLDERS:
        for file in sorted((Path.home() / folder).glob("*-sessions/*/*/scheduled-tasks.json")):
            with suppress(UsageError, OSError, *JSON_ERRORS):
                yield from msgspec.json.decode(read_text(file), type=_DesktopFile).scheduled_tasks


def _add_settings(task: Task, entry: _DesktopTask, root: Path) -> None:
    once = _moment(entry.fire_at) if entry.fire_at else None
    if frequency := entry.cron_expression or _once(task, once):
        task.keys["frequency"] = frequency
    if entry.model:
        task.keys["model"] = entry.model
    if entry.permission_mode in _READ_ONLY:
        task.keys["permissions"] = Permissions.READ_ONLY.value
    elif entry.permission_mode or entry.approved_permissions:
        task.lost.append("its permissions; set `permissions` and `allowed_tools`")
    folder = Path(entry.cwd or root).resolve()
    if not folder.is_relative_to(root):
        task.other_project = entry.cwd
        task.lost.append(f"its folder, {entry.cwd}")
    elif folder != root:
        task.keys["cwd"] = str(folder.relative_to(root))


def _only_time(task: Task, entry: _CodeTask) -> str | None:
    """Return when a task that does not recur fires: its first match after it was made."""
    try:
        cadence = parse_frequency([entry.cron], None)
        made_at = _moment(entry.created_at or clock.now())
        return _once(task, cadence.next_after(made_at))
    except ValueError as error:
        task.lost.append(f"its time: {error}")
        return None


def _once(task: Task, moment: datetime | None) -> str | None:
    """Return the `frequency` for that one time. If it has passed, note that as lost."""
    if moment is None:
        return None
    if moment <= clock.now():
        task.lost.append(f"its one time, {clock.stamp(moment)}, which has passed")
        return None
    return f"once:{clock.iso(moment)}"


def _moment(value: float | datetime) -> datetime:
    if isinstance(value, datetime):
        return value.astimezone(UTC)
    return datetime.fromtimestamp(value / 1000, UTC)
