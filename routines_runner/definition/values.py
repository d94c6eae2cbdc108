"""The kinds of value that keys take: how each is read, and its JSON Schema.

A reader raises ValueError with a message of the form "what is wrong; what would be right".
"""

import math
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from routines_runner.cadence.durations import parse_duration
from routines_runner.cadence.parse import WEEKDAY, parse_active_hours, parse_zone
from routines_runner.definition.document import Data, Entry
from routines_runner.errors import did_you_mean
from routines_runner.models.routine import After, CommitStyle, Ending, OnCommit
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.text import one_line

Schema = dict[str, Any]
_TRUTH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_STRING: Schema = {"type": "string"}
_STRINGS: Schema = {"type": ["string", "array"], "items": _STRING}
_LONGEST_GATE = 120
_LABEL = "[a-z0-9._-]+"
# An item in quotes is one mark, so that its commas and brackets do not count.
_LIST_MARK = re.compile(r"""(?:^|(?<=,))\s*(?:"[^"]*"|'[^']*')|[,()\[\]{}]""")


class Kind(Struct, frozen=True):
    read: Callable[[Entry], Any]
    schema: Schema


def as_text(data: Data) -> str:
    if not isinstance(data, str):
        raise ValueError("this takes one value, not a list or a mapping; quote it if it is text")
    return re.sub(r"^[“‘]([^“‘]*)[”’]$", r"\1", data.strip())  # as word processors quote


def _unquoted(item: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", as_text(item))


def as_texts(data: Data) -> tuple[str, ...]:
    if isinstance(data, str):
        return _split_at_commas(data.strip())
    if isinstance(data, dict):
        raise ValueError("this takes a list; write [a, b]")
    return tuple(text for item in data if (text := as_text(item)))


def _as_meant(entry: Entry) -> Data:
    """A list or mapping, without YAML's habit of splitting and joining its items."""
    data, typed = entry.data, re.sub(r"\s#.*", "", entry.verbatim or "").strip()
    if isinstance(data, list) and typed and not all(_balanced(str(item)) for item in data):
        return typed  # [Bash(a, b)] was split at its comma
    if isinstance(data, str) and re.search(r"^-|[^,\[\s] *\n(?!\])", typed):
        raise ValueError("the items run together; start each on a line of its own with `- `")
    return data


def _balanced(text: str) -> bool:
    return sum(map(text.count, "([{")) == sum(map(text.count, ")]}"))


def _split_at_commas(text: str) -> tuple[str, ...]:
    if text.startswith("[") and text.endswith("]") and not re.match(r"\[[^\[\"']*\].", text):
        text = text[1:-1]
    items, depth, start = [], 0, 0
    for mark in _LIST_MARK.finditer(f"{text},"):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == "," and depth == 0:
            items.append(_unquoted(text[start : mark.start()]))
            start = mark.end()
    if depth:
        raise ValueError(f"a bracket in '{one_line(text, 60)}' has no partner; close it")
    return tuple(filter(None, items))


def _scalar(convert: Callable[[str], Any], schema: Schema = _STRING) -> Kind:
    return Kind(lambda entry: convert(as_text(entry.data)), schema)


def _list_of(convert: Callable[[str], str]) -> Kind:
    return Kind(lambda entry: tuple(map(convert, as_texts(_as_meant(entry)))), _STRINGS)


def whole_description(entry: Entry) -> str:
    if entry.verbatim is None:
        return as_text(entry.data)
    return re.sub(r"\s#(?!\d).*", "", entry.verbatim)  # "#12" is no comment


def _shell(entry: Entry) -> str:
    # YAML would read `[ -f x ]` as a list, drop the `!` of `! git diff`, and cut at a quoted #.
    if entry.verbatim is None:
        return as_text(entry.data)
    if re.search(r"\s#", entry.verbatim.rpartition("\n")[0]):
        raise ValueError("these lines are joined into one, past a #; write | after the colon")
    return entry.verbatim.replace("\n", " ")


def as_boolean(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError(f"'{text}' is neither true nor false; write one of those")
    return _TRUTH[text.lower()]


def whole_number(least: int, most: int) -> Kind:
    def convert(text: str) -> int:
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise ValueError(f"'{text}' does not fit; write a whole number from {least} to {most}")
        return int(text)

    return _scalar(convert, {"type": "integer", "minimum": least, "maximum": most})


def _positive(text: str, example: str) -> float:
    if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text) or not 0 < float(text) < math.inf:
        raise ValueError(f"'{text}' is not a number above zero; write {example}")
    return float(text)


def _dollars(text: str) -> float:
    amount = re.sub(r"(?i)^\$|(usd|\$)$", "", text).strip()
    return _positive(amount, "US dollars, such as 2 or 0.50")


def _duration(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError("a length of time must be above zero; write one like 90s or 15m")
    return seconds


def _duration_or_off(text: str) -> float:
    return 0 if text.lower() in ("false", "no", "off", "none", "0") else parse_duration(text)


def _gate_timeout(text: str) -> float:
    if (seconds := _duration(text)) > _LONGEST_GATE:
        raise ValueError(f"'{text}' is too long for a gate; the most is {_LONGEST_GATE}s")
    return seconds


def as_member(options: type[StrEnum], text: str) -> Any:
    by_letters = {re.sub(r"[\W_]", "", option): option for option in options}
    if option := by_letters.get(re.sub(r"[\W_]", "", text.lower())):
        return option
    raise ValueError(f"'{text}' is not an option; use one of {', '.join(options)}")


def choice(options: type[StrEnum]) -> Kind:
    return _scalar(lambda text: as_member(options, text), {"enum": [str(o) for o in options]})


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or text.startswith("~"):
        raise ValueError(f"'{text}' leads outside its folder; write a relative path without ..")
    return text


def _pattern(text: str) -> str:
    if text.startswith("!"):
        raise ValueError(f"'{text}' cannot leave files out; list the ones that count")
    return _inside(text)


def _variable(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise ValueError(f"'{name}' cannot name a variable; use letters, digits and _")
    return name


def _label(text: str) -> str:
    if not re.fullmatch(_LABEL, text):
        raise ValueError(f"'{text}' is not one label; use lower-case letters, digits, -, _ and .")
    return text


def _revision(text: str) -> str:
    if re.search(r"^-|\s|\.\.|[:*?\[\\]", text) or text.lower() in _TRUTH:
        raise ValueError(f"'{text}' is not a branch; write one like main or origin/main")
    return text


def _pairs(data: Data) -> dict[str, str]:
    """A mapping, or a list of `name` or `name=value`."""
    if isinstance(data, dict):
        return {name: v if isinstance(v, str) else as_text(v) for name, v in data.items()}
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        pairs = [pair for item in data for pair in _pairs(item).items()]
    else:
        split = (text.partition("=") for text in as_texts(data))
        pairs = [(name.strip(), value.strip()) for name, _, value in split]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a name is given twice; keep one")
    return dict(pairs)


def _environment(entry: Entry) -> dict[str, str]:
    return {_variable(name): value for name, value in _pairs(_as_meant(entry)).items()}


def input_variable(name: str) -> str:
    return f"ROUTINE_INPUT_{name.upper().replace('-', '_')}"


def _inputs(entry: Entry) -> dict[str, str]:
    inputs = _pairs(_as_meant(entry))
    for name in inputs:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"'{name}' cannot name an input; use letters, digits, - and _")
    if len(set(map(input_variable, inputs))) < len(inputs):
        raise ValueError("two inputs differ only in case or in - and _; rename one")
    return inputs


def _forms(entry: Entry) -> tuple[str, ...]:
    """Cron has commas of its own, so only one with a space or a word after it starts a form."""
    data = entry.data
    if isinstance(data, dict):
        raise ValueError("this takes text or a list; write one like daily:09:00")
    if isinstance(data, list) and not entry.verbatim:
        return tuple(map(as_text, data))
    text = as_text(data) if isinstance(data, str) else re.sub(r"\s#.*", "", entry.verbatim or "")
    text = re.sub(r"(?s)^\[(.*)\]$", r"\1", text.strip())
    spaced = rf",\s+(?!\s|(?i:and |{WEEKDAY}))"  # as in `every monday, wednesday and friday`
    forms = re.split(rf"""{spaced}|(?<=["']),|,(?=@|daily|week|monthly|hourly)""", text)
    return tuple(filter(None, map(_unquoted, forms)))


def as_fields(data: dict[str, Data], *known: str) -> dict[str, Data]:
    """The first of `known` is required."""
    fields = {name.lower().replace("-", "_"): value for name, value in data.items()}
    for name in fields.keys() - known:
        hint = did_you_mean(name, known) or f"; use {', '.join(known)}"
        raise ValueError(f"'{name}' is not known here{hint}")
    if not fields.get(known[0]):
        raise ValueError(f"`{known[0]}` is missing; add it")
    return fields


def _refuse_unread_mapping(data: Data) -> None:
    if isinstance(data, str) and re.match(r"\[?\s*\{", data):
        raise ValueError("this mapping cannot be read; put quotes round each value with a * in it")


def _after(data: Data) -> tuple[After, ...]:
    _refuse_unread_mapping(data)
    if isinstance(data, list):
        return tuple(after for item in data for after in _after(item))
    if isinstance(data, str):
        return tuple(After(name) for name in as_texts(data))
    fields = as_fields(data, "routine", "on")
    ending = as_member(Ending, as_text(fields.get("on", Ending.SUCCEEDED)))
    return tuple(After(name, ending) for name in as_texts(fields["routine"]))


def _on_commit(data: Data) -> OnCommit:
    _refuse_unread_mapping(data)
    fields = as_fields(
        data if isinstance(data, dict) else {"branch": data}, "branch", "paths", "fetch_every"
    )
    return OnCommit(
        _revision(as_text(fields["branch"])),
        tuple(map(_pattern, as_texts(fields.get("paths", "")))),
        _duration(as_text(fields.get("fetch_every", "5m"))),
    )


def _commit_style(data: Data) -> CommitStyle:
    if not isinstance(data, dict):
        raise ValueError(
            "this takes a mapping; write {author: Bot <bot@example.com>, sign_off: true}"
        )
    fields = as_fields({"sign_off": "false", **data}, "sign_off", "author")
    author = as_text(fields.get("author", ""))
    if author and not re.fullmatch(r"\w[^<>\n]* <[^<>\s]+@[^<>\s]+>", author):
        raise ValueError(f"'{author}' is not a name and an address; write Bot <bot@example.com>")
    return CommitStyle(author or None, as_boolean(as_text(fields["sign_off"])))


def _object(**properties: Schema) -> Schema:
    return {"type": ["string", "object"], "properties": properties, "additionalProperties": False}


_PAIRS: Schema = {"type": ["object", "array", "string"]}
_AFTER = _object(routine=_STRINGS, on=choice(Ending).schema)

TEXT = _scalar(str)
WORD = _scalar(str.lower)
DESCRIPTION = Kind(lambda entry: one_line(whole_description(entry), 500), _STRING)
SHELL = Kind(_shell, _STRING)
BOOLEAN = _scalar(as_boolean, {"type": "boolean"})
DOLLARS = _scalar(_dollars, {"type": ["number", "string"], "exclusiveMinimum": 0})
DURATION = _scalar(_duration)
DURATION_OR_OFF = _scalar(_duration_or_off, {"anyOf": [_STRING, {"const": False}]})
GATE_TIMEOUT = _scalar(_gate_timeout)
MINUTES = _scalar(lambda text: _duration(f"{_positive(text, '30'):f}m"), {"type": "number"})
PATH = _scalar(_inside)
LABEL = _scalar(_label, {"type": "string", "pattern": f"^{_LABEL}$"})
REVISION = _scalar(_revision)
ZONE = _scalar(parse_zone)
HOURS = _scalar(parse_active_hours)
TEXTS = _list_of(str)
PATHS = _list_of(_pattern)
VARIABLES = _list_of(_variable)
FORMS = Kind(_forms, _STRINGS)
INPUTS = Kind(_inputs, _PAIRS)
ENVIRONMENT = Kind(_environment, _PAIRS)
AFTER = Kind(
    lambda entry: _after(_as_meant(entry)), {"anyOf": [_AFTER, {"type": "array", "items": _AFTER}]}
)
ON_COMMIT = Kind(
    lambda entry: _on_commit(entry.data),
    _object(branch=_STRING, paths=_STRINGS, fetch_every=_STRING),
)


COMMIT_STYLE = Kind(
    lambda entry: _commit_style(entry.data), _object(author=_STRING, sign_off=BOOLEAN.schema)
)
