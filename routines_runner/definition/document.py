"""Split a routine file into its body and its keys, or compose one.

python-frontmatter finds the block and writes it. Its loader gives no line numbers and turns `17:30`
into 1050, so each key is read here, as text; `*/15 * * * *` then needs no quotes either.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TypeAlias

import yaml
from frontmatter.default_handlers import SafeLoader, YAMLHandler
from msgspec import Struct, to_builtins

from routines_runner.definition.line_ends import with_newlines
from routines_runner.definition.problems import Place, Problem

Data: TypeAlias = "str | list[Data] | dict[str, Data]"

# The library's own boundary swallows the blank lines that start a body.
_FENCES = YAMLHandler(fm_boundary=re.compile(r"^-{3,}[^\S\n]*$", re.MULTILINE))
_GOES_ON = re.compile(r"[\s\]}]|-( |$)")  # the start of a line that belongs to the key above
_KEY_LINE = re.compile(r"""["']?(?P<key>[^\s:"'][^:"']*)(?:["']\s*)?:(?:\s+(?P<value>.*))?""")
_NESTED_LINE = re.compile(r"(?P<lead>\s*(?:-(?: +|$))?(?:[\w.-]+:(?: +|$))?)(?P<value>.*)")
_PLAIN_TEXT = re.compile(r"\w(?:[ -\"$-9;-~]|:(?=[!-~]))*")  # ASCII with no comment or mapping
_BLOCK_HEADER = re.compile(r"[|>][-+\d]*(\s+#.*)?")
_FENCE_AS_TYPED = re.compile(r"\W?(-{2,}|\+{3}|[–—]-*|[–—]{2,3})")
_QUOTE_OR_BLOCK = ('"', "'", "|", ">")
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_VALUE: tuple[object, ...] = (None, "", [], {})
_MOST_LINES = 2000
_DEEPEST = 8
_LATEST_FENCE = 10
_LINES_TO_SEARCH = 60


class Entry(Struct, frozen=True):
    """One key of the frontmatter, as the file spells it, with its value."""

    key: str
    data: Data
    place: Place
    verbatim: str | None = None  # an unquoted value, just as it was typed
    indented_keys: tuple[str, ...] = ()  # words in wrapped prose that could be keys instead


class Document(Struct, frozen=True):
    entries: list[Entry] = []
    body: str = ""
    problems: list[Problem] = []
    strays: list[Entry] = []  # what looks like frontmatter, in a file that has none


def parse_document(text: str, file: str) -> Document:
    text = with_newlines(text)
    fenced = text.lstrip()
    if not _FENCES.detect(fenced):
        return Document(body=text, strays=_strays(text, file))
    above = text.removesuffix(fenced)
    opening = Place(file, above.count("\n") + 1)
    try:
        block, body = _FENCES.split(fenced)
    except ValueError:
        return Document(problems=[opening.error("the frontmatter is not closed; end it with ---")])
    if block.count("\n") > _MOST_LINES:
        message = f"the frontmatter is over {_MOST_LINES} lines; check that --- closes it"
        return Document(problems=[opening.error(message)])
    # An empty block may be a doubled fence, with the keys below it.
    strays = [] if block.strip() else _strays(text, file)
    document = Document(body=body.removeprefix("\n"), strays=strays)
    for offset, lines in _split_at_keys(textwrap.dedent(block).split("\n")):
        place = Place(file, opening.line + offset)
        try:
            document.entries.append(_read_entry(lines, place))
        except ValueError as error:
            document.problems.append(place.error(str(error)))
    return document


class _Dumper(yaml.SafeDumper):
    """It writes a text of whole lines, such as a script, as a block that people can read."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_plain_lines = data.endswith("\n") and data.replace("\n", "").isprintable()
        style = "|" if is_plain_lines else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def compose(keys: Mapping[str, object], prompt: str) -> str:
    """Return the text of a routine file, without the keys that have no value."""
    given = {key: value for key, value in to_builtins(keys).items() if value not in _NO_VALUE}
    block = ""
    if given:
        block = _FENCES.export(given, Dumper=_Dumper, sort_keys=False, width=10**6) + "\n"
    return f"---\n{block}---\n{prompt.strip()}\n"


def has_content(line: str) -> bool:
    """Whether a line of the frontmatter is neither blank nor a comment."""
    return line.strip()[:1] not in ("", "#")


def starts_a_key(line: str) -> bool:
    """Whether a line of the frontmatter ends the value above it."""
    return has_content(line) and not _GOES_ON.match(line)


def _strays(text: str, file: str) -> list[Entry]:
    """Return the keys that stand above a fence, where the opening fence is late or missing."""
    keys: list[Entry] = []
    may_be_keys = True
    is_fenced = False
    lines = text.split("\n", _LINES_TO_SEARCH)[:_LINES_TO_SEARCH]
    for number, line in enumerate(lines, 1):
        key_line = _KEY_LINE.fullmatch(line.strip())
        if _FENCE_AS_TYPED.fullmatch(line.strip()):
            if keys:
                return keys
            is_fenced = number <= _LATEST_FENCE
            may_be_keys = is_fenced
        elif line.startswith("```") and number > 1:  # an example in a prompt
            break
        elif may_be_keys and key_line:
            keys.append(Entry(key_line["key"], "", Place(file, number)))
        elif _is_prose(line, is_fenced):
            keys = []
            may_be_keys = False
    return []


def _is_prose(line: str, is_fenced: bool) -> bool:
    if line[:1] in ("", "#"):  # a gap or a heading, unless it is within fences
        return not is_fenced
    return line[0] not in (" ", "\t", "-")


def _split_at_keys(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines of each key, after the index of the first."""
    filled = [number for number, line in enumerate(lines) if has_content(line)]
    starts = filled[:1] + [number for number in filled[1:] if starts_a_key(lines[number])]
    for start, end in pairwise([*starts, len(lines)]):
        yield start, lines[start:end]


def _read_entry(lines: list[str], place: Place) -> Entry:
    match = _KEY_LINE.fullmatch(lines[0].strip())
    if match is None:
        raise ValueError(
            f"'{lines[0].strip()[:60]}' is not a key and a value; "
            "write `key: value`, with a space after the colon"
        )
    key = match["key"].strip()
    value = match["value"] or ""
    rest = lines[1:]
    below = [line for line in rest if has_content(line)]
    if not below and _PLAIN_TEXT.fullmatch(value) and value not in _NULLS:
        return Entry(key, value, place, value)  # as most are, and YAML is the slow part
    if below and below[0].startswith("\t"):  # YAML takes no tabs as indentation
        rest = [re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line) for line in rest]

    starts_below = not has_content(value)
    value_lines = below if starts_below else [value, *below]
    typed = "\n".join(line.strip() for line in value_lines)
    is_quoted = typed.startswith(_QUOTE_OR_BLOCK)
    is_wrapped_prose = key.lower() == "description" and bool(below) and not is_quoted
    if is_wrapped_prose and ":" in typed:  # which YAML would take for a mapping
        return Entry(key, typed, place, typed, indented_keys=_keys_among(below))

    try:
        data = _load(value, rest)
    except yaml.YAMLError:
        data = _repaired(key, rest) if starts_below else _as_text(key, value, below)
    else:
        if is_quoted or without_comments(typed).strip() in _NULLS:
            return Entry(key, data, place)
    if starts_below and not isinstance(data, str):
        return Entry(key, data, place)
    return Entry(key, data, place, typed)


def without_comments(typed: str) -> str:
    return re.sub(r"\s#.*", "", typed)


def _keys_among(lines: list[str]) -> tuple[str, ...]:
    matches = (_KEY_LINE.fullmatch(line.strip()) for line in lines)
    return tuple(match["key"] for match in matches if match)


def _as_text(key: str, value: str, below: list[str]) -> str:
    """Return a value that YAML rejects as plain text, unless it looks like a mistake."""
    quote = value[0]
    if quote in "\"'" and value.count(quote) % 2:
        other = '"' if quote == "'" else "'"
        raise ValueError(
            f"a {quote} in `{key}` has no partner; close it, or put the whole value in {other}"
        )
    if re.fullmatch(r'"[^"]*"(\s+#.*)?', value) and "\\" in value:
        raise ValueError(f"in double quotes, a \\ in `{key}` starts an escape; use single quotes")
    is_nested = any(re.match(r"\s+[\w-]+:(\s|$)|\s*- ", line) for line in below)
    if is_nested or _BLOCK_HEADER.fullmatch(value):
        raise ValueError(
            f"the lines below `{key}` are indented wrongly; start each key at the left margin"
        )
    return " ".join(re.sub(r"\s# .*", "", line).strip() for line in (value, *below))


def _repaired(key: str, lines: list[str]) -> Data:
    """Read a list or mapping that YAML rejects, by quoting the values that are to blame."""

    def quoted(line: str) -> str:
        match = _NESTED_LINE.fullmatch(line)
        assert match
        try:
            _load(match["value"], [])
        except yaml.YAMLError:
            return match["lead"] + single_quoted(_as_text(key, match["value"], []))
        return line

    try:
        return _load("", [quoted(line) for line in lines])
    except yaml.YAMLError:
        raise ValueError(f"the lines below `{key}` cannot be read; indent them evenly") from None


def single_quoted(text: str) -> str:
    escaped = text.replace("'", "''")
    return f"'{escaped}'"


def _load(value: str, rest: list[str]) -> Data:
    """Read a value as YAML, but leave every scalar as text."""
    events = iter(yaml.parse("\n".join([f"key: {value}", *rest, ""]), Loader=SafeLoader))
    next(events)  # the stream opens
    next(events)  # the document opens
    data = _build(next(events), events, depth=0)
    list(events)  # a fault may lie after the value
    assert isinstance(data, dict)
    return data["key"]


def _scalar(event: yaml.ScalarEvent, depth: int) -> str:
    text = str(event.value)
    if "\0" in text:
        raise ValueError("a value cannot hold the character \\0; remove it")
    if event.style:
        return text
    assert event.start_mark and event.end_mark
    is_wrapped = event.end_mark.line > event.start_mark.line
    if depth > 1 and is_wrapped and " - " in text:
        raise yaml.YAMLError  # an item that is indented too far, which YAML joins to the last
    return "" if text in _NULLS else text


def _build(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Data:
    if isinstance(event, yaml.AliasEvent):
        raise yaml.YAMLError  # with anchors refused, a leading star is only text
    if getattr(event, "anchor", None):
        raise ValueError("YAML anchors and aliases are not supported; write the value out")
    tag = getattr(event, "tag", None) or ""
    if tag.startswith("!"):
        raise yaml.YAMLError  # YAML would drop the first word of `!docs/** x` as a tag
    if isinstance(event, yaml.ScalarEvent):
        return _scalar(event, depth)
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
