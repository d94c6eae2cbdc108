"""The types of value that keys take: how each is read, and its JSON Schema.

A reader raises ValueError with a message of the form "what is wrong; what would be right".
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from routines_runner.cadence.durations import parse_duration
from routines_runner.cadence.parse import WEEKDAY, parse_active_hours, parse_zone
from routines_runner.definition.document import Data, Entry, without_comments
from routines_runner.errors import did_you_mean
from routines_runner.models.routine import HOST, FollowUp
from routines_runner.system.secrets import VARIABLE_NAME
from routines_runner.system.text import one_line

Schema = dict[str, Any]
_TRUE = ("true", "yes", "on")
_FALSE = ("false", "no", "off")
_STRING: Schema = {"type": "string"}
_STRINGS: Schema = {"type": ["string", "array"], "items": _STRING}
_PAIRS: Schema = {"type": ["object", "array", "string"]}
_DAY = r"(2\d{3})-(\d\d?)-(\d\d?)"
_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")
_HIGHEST_PORT = 65_535
_LONGEST_GATE = 120
_LABEL = "[a-z0-9._-]+"
# An item in quotes is one mark, so that its commas and brackets do not count.
_LIST_MARK = re.compile(r"""(?:^|(?<=,))\s*(?:"[^"]*"|'[^']*')|[,()\[\]{}]""")
_IN_QUOTES = re.compile(r"""(["'])(?P<text>.*)\1""")
_IN_CURLY_QUOTES = re.compile(r"[“‘](?P<text>[^“‘]*)[”’]")  # as word processors write them
_SPACED_COMMA = rf",\s+(?!\s|(?i:and |{WEEKDAY}))"  # but for `every monday, wednesday and friday`
_BETWEEN_FORMS = re.compile(rf"""{_SPACED_COMMA}|(?<=["']),|,(?=@|daily|week|monthly|hourly)""")


class ValueType(Struct, frozen=True):
    read: Callable[[Entry], Any]
    schema: Schema


def as_text(data: Data) -> str:
    if not isinstance(data, str):
        raise ValueError("this takes one value, not a list or a mapping; quote it if it is text")
    text = data.strip()
    quoted = _IN_CURLY_QUOTES.fullmatch(text)
    return quoted["text"] if quoted else text


def _unquoted(item: str) -> str:
    text = as_text(item)
    quoted = _IN_QUOTES.fullmatch(text)
    return quoted["text"] if quoted else text


def as_texts(data: Data) -> tuple[str, ...]:
    """Return the items of a list, or of text with commas in it."""
    if isinstance(data, str):
        return _split_at_commas(data.strip())
    if isinstance(data, dict):
        raise ValueError("this takes a list; write [a, b]")
    return tuple(filter(None, map(as_text, data)))


def as_meant(entry: Entry) -> Data:
    """Return the entry's list or mapping, without YAML's habit of splitting and joining items."""
    data = entry.data
    typed = without_comments(entry.verbatim or "").strip()
    if isinstance(data, list) and typed and not all(_balanced(str(item)) for item in data):
        return typed  # [Bash(a, b)] was split at its comma
    if isinstance(data, str) and re.search(r"^-|[^,\[\s] *\n(?!\])", typed):
        raise ValueError("the items run together; start each on a line of its own with `- `")
    return data


def _balanced(text: str) -> bool:
    return sum(map(text.count, "([{")) == sum(map(text.count, ")]}"))


def _split_at_commas(text: str) -> tuple[str, ...]:
    """Split the text at each comma that is outside brackets and quotes."""
    starts_as_a_glob = re.match(r"\[[^\[\"']*\].", text)  # such as [ab]/x[12]
    if text.startswith("[") and text.endswith("]") and not starts_as_a_glob:
        text = text[1:-1]
    items = []
    depth = 0
    start = 0
    for mark in _LIST_MARK.finditer(f"{text},"):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif mark[0] == "," and depth == 0:
            items.append(_unquoted(text[start : mark.start()]))
            start = mark.end()
    if depth:
        raise ValueError(f"a bracket in '{one_line(text, 60)}' has no partner; close it")
    return tuple(filter(None, items))


def _scalar(convert: Callable[[str], Any], schema: Schema = _STRING) -> ValueType:
    return ValueType(lambda entry: convert(as_text(entry.data)), schema)


def _list_of(convert: Callable[[str], str]) -> ValueType:
    def read(entry: Entry) -> tuple[str, ...]:
        return tuple(map(convert, as_texts(as_meant(entry))))

    return ValueType(read, _STRINGS)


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


def as_boolean(data: Data) -> bool:
    text = as_text(data)
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError(f"'{text}' is neither true nor false; write one of those")
    return text.lower() in _TRUE


def as_whole_number(text: str, least: int, most: int) -> int:
    is_a_number = text.isdecimal() and len(text) < 10
    if not (is_a_number and least <= int(text) <= most):
        raise ValueError(f"'{text}' does not fit; write a whole number from {least} to {most}")
    return int(text)


def whole_number(least: int, most: int) -> ValueType:
    schema = {"type": "integer", "minimum": least, "maximum": most}
    return _scalar(lambda text: as_whole_number(text, least, most), schema)


def _positive(text: str, example: str) -> float:
    if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text) or not 0 < float(text) < math.inf:
        raise ValueError(f"'{text}' is not a number above zero; write {example}")
    return float(text)


def _dollars(text: str) -> float:
    amount = re.sub(r"(?i)^\$|(usd|\$)$", "", text).strip()
    return _positive(amount, "US dollars, such as 2 or 0.50")


def as_duration(text: str) -> float:
    seconds = parse_duration(text)
    if not seconds:
        raise ValueError("a length of time must be above zero; write one like 90s or 15m")
    return seconds


def _duration_or_off(text: str) -> float:
    if text.lower() in (*_FALSE, "none", "0"):
        return 0
    return parse_duration(text)


def _minutes(text: str) -> float:
    minutes = _positive(text, "30")
    return as_duration(f"{minutes:f}m")


def _gate_timeout(text: str) -> float:
    seconds = as_duration(text)
    if seconds > _LONGEST_GATE:
        raise ValueError(f"'{text}' is too long for a gate; the most is {_LONGEST_GATE}s")
    return seconds


def _day(text: str) -> date:
    with suppress(ValueError):
        if found := re.fullmatch(_DAY, text):
            return date(*map(int, found.groups()))
    raise ValueError(f"'{text}' is not a day; write its year, month and day, like 2027-03-01")


def as_member(options: type[StrEnum], text: str) -> Any:
    """Return the option that the text names, whatever its case and punctuation."""
    by_letters = {re.sub(r"[\W_]", "", option): option for option in options}
    if option := by_letters.get(re.sub(r"[\W_]", "", text.lower())):
        return option
    raise ValueError(f"'{text}' is not an option; use one of {', '.join(options)}")


def one_of(options: type[StrEnum]) -> ValueType:
    return _scalar(lambda text: as_member(options, text), {"enum": list(map(str, options))})


def _follow_up(entry: Entry) -> tuple[FollowUp, ...]:
    causes = [as_member(FollowUp, text) for text in TEXTS.read(entry)]
    return tuple(dict.fromkeys(causes))


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or text.startswith("~"):
        raise ValueError(f"'{text}' leads outside its folder; write a relative path without ..")
    return text


def as_pattern(text: str) -> str:
    if text.startswith("!"):
        raise ValueError(f"'{text}' cannot leave files out; list the ones that count")
    return _inside(text)


def _pattern_or_exclusion(text: str) -> str:
    if not text.startswith("!"):
        return as_pattern(text)
    pattern = text[1:].strip()
    if not pattern or pattern.startswith("!"):
        raise ValueError(f"'{text}' leaves out no files; write one like \"!tests/**\"")
    return "!" + _inside(pattern)


def as_variable(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise ValueError(f"'{name}' cannot name a variable; use letters, digits and _")
    return name


def _label(text: str) -> str:
    if not re.fullmatch(_LABEL, text):
        raise ValueError(f"'{text}' is not one label; use lower-case letters, digits, -, _ and .")
    return text


def as_revision(text: str) -> str:
    if re.search(r"^-|\s|\.\.|[:*?\[\\]", text) or text.lower() in _TRUE + _FALSE:
        raise ValueError(f"'{text}' is not a branch; write one like main or origin/main")
    return text


def _host(text: str) -> str:
    host = text.lower()
    port = re.search(r":(\d{1,5})$", host)
    if not HOST.fullmatch(host) or (port and int(port[1]) > _HIGHEST_PORT):
        raise ValueError(
            f"'{text}' is not a host; write one like example.com, *.example.com or localhost:5432"
        )
    if host in _THIS_MACHINE:
        raise ValueError(f"'{text}' would open every service on this machine; write {host}:PORT")
    return host


def _pairs(data: Data) -> dict[str, str]:
    """Read a mapping, or a list of `name` or `name=value`."""
    pairs: list[tuple[str, str]] = []
    if isinstance(data, dict):
        for name, given in data.items():
            text = given if isinstance(given, str) else as_text(given)  # text stays as it is
            pairs.append((name, text))
    elif isinstance(data, list) and any(isinstance(item, dict) for item in data):
        for item in data:
            pairs += _pairs(item).items()
    else:
        for text in as_texts(data):
            name, _, value = text.partition("=")
            pairs.append((name.strip(), value.strip()))
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a name is given twice; keep one")
    return dict(pairs)


def _environment(entry: Entry) -> dict[str, str]:
    return {as_variable(name): value for name, value in _pairs(as_meant(entry)).items()}


def input_variable(name: str) -> str:
    return f"ROUTINE_INPUT_{name.upper().replace('-', '_')}"


def _inputs(entry: Entry) -> dict[str, str]:
    inputs = _pairs(as_meant(entry))
    for name in inputs:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"'{name}' cannot name an input; use letters, digits, - and _")
    if len(set(map(input_variable, inputs))) < len(inputs):
        raise ValueError("two inputs differ only in case or in - and _; rename one")
    return inputs


def _forms(entry: Entry) -> tuple[str, ...]:
    """Split `frequency` into its forms.

    Cron has commas of its own, so only one with a space or a word after it starts a form.
    """
    data = entry.data
    if isinstance(data, dict):
        raise ValueError("this takes text or a list; write one like daily:09:00")
    if isinstance(data, list) and not entry.verbatim:
        return tuple(map(as_text, data))
    text = as_text(data) if isinstance(data, str) else without_comments(entry.verbatim or "")
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return tuple(filter(None, map(_unquoted, _BETWEEN_FORMS.split(text))))


def as_fields(data: dict[str, Data], *known: str) -> dict[str, Data]:
    """Return the mapping with its names spelt as in `known`, and refuse any other name."""
    fields = {name.lower().replace("-", "_"): value for name, value in data.items()}
    for name in fields:
        if name not in known:
            hint = did_you_mean(name, known) or f"; use {', '.join(known)}"
            raise ValueError(f"'{name}' is not known here{hint}")
    return fields


def required(fields: dict[str, Data], name: str) -> Data:
    if not fields.get(name):
        raise ValueError(f"`{name}` is missing; add it")
    return fields[name]


TEXT = _scalar(str)
WORD = _scalar(str.lower)
DESCRIPTION = ValueType(lambda entry: one_line(whole_description(entry), 500), _STRING)
SHELL = ValueType(_shell, _STRING)
BOOLEAN = _scalar(as_boolean, {"type": "boolean"})
DOLLARS = _scalar(_dollars, {"type": ["number", "string"], "exclusiveMinimum": 0})
DURATION = _scalar(as_duration)
DURATION_OR_OFF = _scalar(_duration_or_off, {"anyOf": [_STRING, {"const": False}]})
GATE_TIMEOUT = _scalar(_gate_timeout)
MINUTES = _scalar(_minutes, {"type": "number"})
DAY = _scalar(_day, {"type": "string", "pattern": f"^{_DAY}$"})
PATH = _scalar(_inside)
LABEL = _scalar(_label, {"type": "string", "pattern": f"^{_LABEL}$"})
REVISION = _scalar(as_revision)
ZONE = _scalar(parse_zone)
HOURS = _scalar(parse_active_hours)
TEXTS = _list_of(str)
PATHS = _list_of(as_pattern)
PATHS_OR_EXCLUSIONS = _list_of(_pattern_or_exclusion)
HOSTS = _list_of(_host)
VARIABLES = _list_of(as_variable)
FORMS = ValueType(_forms, _STRINGS)
INPUTS = ValueType(_inputs, _PAIRS)
ENVIRONMENT = ValueType(_environment, _PAIRS)
FOLLOW_UP = ValueType(_follow_up, {"type": ["string", "array"], "items": one_of(FollowUp).schema})
