"""Splitting a file into its body and its keys, each with its line.

Every scalar stays text, since YAML would turn `17:30` into 1050 and `off` into false. Each key is
read on its own, so that what YAML rejects but plainly means text, such as `*/15 * * * *`, is text.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import yaml
from frontmatter.default_handlers import SafeLoader, YAMLHandler
from msgspec import Struct

from routines_runner.definition.problems import Place, Problem

Data: TypeAlias = "str | list[Data] | dict[str, Data]"

_FENCES = YAMLHandler()
_KEY_LINE = re.compile(r"""["']?(?P<key>[^\s:"'][^:"']*)["']?\s*:(?:\s+(?P<value>.*))?""")
_NESTED_LINE = re.compile(r"(?P<lead>\s*(?:- +)?(?:[\w.-]+: +)?)(?P<value>.*)")
_LATE_FENCE = re.compile(r"(?:[^`\n]*\n){1,5}?[ \t]*(---\s*\n[A-Za-z_-]+: .*\n(?:.*\n){0,50}?---)")
_NULLS = ("", "~", "null", "Null", "NULL")
_MOST_LINES = 2000
_DEEPEST = 4


class Entry(Struct, frozen=True):
    key: str
    data: Data
    place: Place
    verbatim: str | None = None  # an unquoted value on one line, just as it was typed


class Document(Struct, frozen=True):
    entries: list[Entry] = []
    body: str = ""
    problems: list[Problem] = []


def parse_document(text: str, file: str) -> Document:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    fenced = text.lstrip()

    def place_of(offset: int) -> Place:
        return Place(file, text.count("\n", 0, offset) + 1)

    opening = place_of(len(text) - len(fenced))
    if not _FENCES.detect(fenced):
        if late := _LATE_FENCE.match(text):
            message = "the frontmatter is not at the top; move what stands above it below it"
            return Document(problems=[place_of(late.start(1)).error(message)])
        return Document(body=text)
    try:
        block, body = _FENCES.split(fenced)
    except ValueError:
        return Document(problems=[opening.error("the frontmatter is not closed; end it with ---")])
    if block.count("\n") > _MOST_LINES:
        message = f"the frontmatter is over {_MOST_LINES} lines; check that --- closes it"
        return Document(problems=[opening.error(message)])
    document = Document(body=body.removeprefix("\n"))
    first = place_of(text.index(block, len(text) - len(fenced) + 3)).line
    for offset, lines in _split_at_keys(textwrap.dedent(block).split("\n")):
        place = Place(file, first + offset)
        try:
            document.entries.append(_read_entry(lines, place))
        except ValueError as error:
            document.problems.append(place.error(str(error)))
    return document


def _split_at_keys(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    filled = [n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    starts = filled[:1] + [n for n in filled[1:] if not re.match(r"[\s\]}]|- ", lines[n])]
    for start, end in pairwise([*starts, len(lines)]):
        yield start, lines[start:end]


def _read_entry(lines: list[str], place: Place) -> Entry:
    match = _KEY_LINE.fullmatch(lines[0].strip())
    if match is None:
        raise ValueError(
            f"'{lines[0].strip()[:60]}' is not a key and a value; "
            "write `key: value`, with a space after the colon"
        )
    key, value = match["key"].strip(), match["value"] or ""
    below = [line for line in lines[1:] if line.strip()[:1] not in ("", "#")]
    rest = [re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line) for line in lines[1:]]
    try:
        data = _load(value, rest)
    except yaml.YAMLError:
        data = _as_text(key, value, below) if value[:1] not in ("", "#") else _repaired(key, rest)
    else:
        if value[:1] in ("", "#", '"', "'", "|", ">") or value in _NULLS:
            return Entry(key, data, place)
    return Entry(key, data, place, verbatim=None if below else value)


def _as_text(key: str, value: str, below: list[str]) -> str:
    if value[0] in "\"'" and value.count(value[0]) % 2:
        raise ValueError(f"the quote in `{key}` is not closed; end it with {value[0]}")
    if value[0] in "|>" or any(re.match(r"\s+[\w-]+:(\s|$)|\s*- ", line) for line in below):
        raise ValueError(
            f"the lines below `{key}` are indented wrongly; start each key at the left margin"
        )
    return " ".join(re.sub(r"\s# .*", "", line).strip() for line in (value, *below))


def _repaired(key: str, lines: list[str]) -> Data:
    """A list or mapping, once each value that YAML rejects is quoted."""

    def quoted(line: str) -> str:
        match = _NESTED_LINE.fullmatch(line)
        assert match
        try:
            _load(match["value"], [])
        except yaml.YAMLError:
            return "{}'{}'".format(match["lead"], _as_text(key, match[2], []).replace("'", "''"))
        return line

    try:
        return _load("", [quoted(line) for line in lines])
    except yaml.YAMLError:
        raise ValueError(f"the lines below `{key}` cannot be read; indent them evenly") from None


def _load(value: str, rest: list[str]) -> Data:
    events = iter(yaml.parse("\n".join([f"key: {value}", *rest, ""]), Loader=SafeLoader))
    next(events), next(events)  # the stream and the document open
    data = _build(next(events), events, depth=0)
    list(events)  # a fault may lie after the value
    assert isinstance(data, dict)
    return data["key"]


def _build(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Data:
    if isinstance(event, yaml.AliasEvent):
        raise yaml.YAMLError  # with anchors refused, a leading star is only text
    if getattr(event, "anchor", None):
        raise ValueError("YAML anchors and aliases are not supported; write the value out")
    if isinstance(event, yaml.ScalarEvent):
        return "" if not event.style and event.value in _NULLS else str(event.value)
    if depth > _DEEPEST:
        raise ValueError("the value is nested too deeply; no key takes that")
    children = []
    while not isinstance(child := next(events), yaml.CollectionEndEvent):
        children.append(_build(child, events, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return children
    names = children[::2]
    if not all(isinstance(name, str) for name in names):
        raise yaml.YAMLError  # such as {{ inputs.x }}, which is text
    if len(set(map(str, names))) < len(names):
        raise ValueError("a name is given twice; keep one")
    return dict(zip(map(str, names), children[1::2], strict=True))
