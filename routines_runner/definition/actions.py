"""Read the `actions` key, and check it against the rest of the file."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from routines_runner.definition import values as v
from routines_runner.definition.document import Data, Entry
from routines_runner.engines import ENGINES
from routines_runner.models.actions import (
    AnyAction,
    Comment,
    FileIssue,
    Label,
    RunCommand,
    Send,
    StartRoutine,
    argument_variable,
    secrets_of,
)
from routines_runner.models.routine import Permissions, Routine
from routines_runner.system.environment import matches_any

MOST_REQUESTS = 50  # for one action in one run
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_RESERVED = ("name", "key", "title", "labels", "withdraw")
_BUILT_IN: dict[str, type[AnyAction]] = {"issue": FileIssue, "comment": Comment, "label": Label}
_BY_FIELD: dict[str, type[AnyAction]] = {"run": RunCommand, "trigger": StartRoutine}
_USED_ARGS: dict[type, set[str]] = {FileIssue: set(), Comment: {"number"}, Label: {"number"}}
_LONGEST_SECONDS = 300  # the rest of the outbox waits meanwhile
_EXAMPLE = "write {issue: {labels: [bug]}, mail: {run: ./send-mail}}"
# The others let an agent write, or run what it could have written.
_KEYS_THAT_MAY_WRITE = ("command", "allowed_tools", "mcp_config", "setup", "verify")


def _patterns(data: Data) -> dict[str, str]:
    if not isinstance(data, dict):
        raise ValueError("this takes a pattern for each name; write {to: '\\S+@\\S+'}")
    patterns = {name: v.as_text(pattern) for name, pattern in data.items()}
    for name, pattern in patterns.items():
        if not _NAME.fullmatch(name) or name in _RESERVED:
            raise ValueError(f"'{name}' cannot name an argument; choose another, in lower case")
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"the pattern of `{name}` is not valid ({error}); mend it") from None
    if len(set(map(argument_variable, patterns))) < len(patterns):
        raise ValueError("two names differ only in - and _; rename one")
    return patterns


def _timeout(data: Data) -> float:
    seconds = v.as_duration(v.as_text(data))
    if seconds > _LONGEST_SECONDS:
        raise ValueError("that is too long for an action; the most is 5m")
    return seconds


def _most(data: Data) -> int:
    return v.as_whole_number(v.as_text(data), 1, MOST_REQUESTS)


def _filled(data: Data) -> str:
    if text := v.as_text(data):
        return text
    raise ValueError("this is empty; fill it in, with quotes round it if it has a #")


_FIELDS: dict[str, tuple[Callable[[Data], Any], v.Schema]] = {
    "about": (v.as_text, v.TEXT.schema),
    "args": (_patterns, {"type": "object", "additionalProperties": v.TEXT.schema}),
    "secrets": (lambda data: tuple(map(v.as_variable, v.as_texts(data))), v.TEXTS.schema),
    "max": (_most, v.whole_number(1, MOST_REQUESTS).schema),
    "send": (lambda data: v.as_member(Send, v.as_text(data)), v.one_of(Send).schema),
    "labels": (v.as_texts, v.TEXTS.schema),
    "run": (_filled, v.TEXT.schema),
    "timeout": (_timeout, v.TEXT.schema),
    "trigger": (_filled, v.TEXT.schema),
}


def _actions(entry: Entry) -> dict[str, AnyAction]:
    data = entry.data
    if not isinstance(data, dict):
        if re.search(r"[{:]", str(data)):
            raise ValueError(f"this mapping cannot be read; {_EXAMPLE}")
        data = dict.fromkeys(v.as_texts(data), "")  # such as [issue, comment]
    actions = {}
    for name, given in data.items():
        try:
            actions[name] = _action(name, given or {})
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return actions


def _action(name: str, given: Data) -> AnyAction:
    if not _NAME.fullmatch(name):
        raise ValueError("that cannot name an action; use lower-case letters, digits, - and _")
    if not isinstance(given, dict):
        raise ValueError(f"this takes a mapping; {_EXAMPLE}")
    way = _way(name, v.as_fields(given, *_FIELDS))
    values = {}
    for field, data in v.as_fields(given, *way.__struct_fields__).items():
        read, _ = _FIELDS[field]
        try:
            values[field] = read(data)
        except ValueError as error:
            raise ValueError(f"{field}: {error}") from None
    if way is Label and not values.get("labels"):
        raise ValueError("`labels` is missing; list those that it may add")
    if way in _USED_ARGS and (unused := values.get("args", {}).keys() - _USED_ARGS[way]):
        fix = "remove it, or use `run`"
        raise ValueError(f"args: nothing would be done with `{min(unused)}`; {fix}")
    return way(**values)


def _way(name: str, fields: dict[str, Data]) -> type[AnyAction]:
    ways = [way for field, way in _BY_FIELD.items() if field in fields]
    if len(ways) > 1:
        raise ValueError("it has both `run` and `trigger`; keep one")
    if ways:
        return ways[0]
    if name not in _BUILT_IN:
        raise ValueError(f"add `run` or `trigger`, as only {', '.join(_BUILT_IN)} are built in")
    return _BUILT_IN[name]


_ONE_ACTION = {
    "type": ["object", "null"],
    "properties": {field: schema for field, (_, schema) in _FIELDS.items()},
    "additionalProperties": False,
}
ACTIONS = v.ValueType(
    _actions, {"type": ["object", "array", "string"], "additionalProperties": _ONE_ACTION}
)


def needs_worktree(values: dict[str, Any]) -> bool:
    """Whether a run in the checkout could write a file that one of its actions then runs."""
    if not any(action.runs_the_projects_files for action in values.get("actions", {}).values()):
        return False
    only_reads = values.get("permissions") is Permissions.READ_ONLY
    return not only_reads or any(map(values.get, _KEYS_THAT_MAY_WRITE))


def errors(routine: Routine) -> Iterator[tuple[str, str]]:
    """Yield a fault for each secret of an action that the run itself would get."""
    engines = (ENGINES[name] for name in routine.engines if name in ENGINES)
    logins = [pattern for engine in engines for pattern in engine.login_variables]
    for name in sorted(secrets_of(routine.actions)):
        if name in routine.secrets or name in routine.env or matches_any(name, logins):
            fix = "store the action's secret under another name"
            yield "actions", f"the run itself would get {name}, which is an action's secret; {fix}"
