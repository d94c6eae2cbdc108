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

from routines_runner.definition.problems import Place, Problem

Data: TypeAlias = "str | list[Data] | dict[str, Data]"

# The library's own boundary swallows the blank lines that start a body.
_FENCES = YAMLHandler(fm_boundary=re.compile(r"^-{3,}[^\S\n]*$", re.MULTILINE))
_KEY_LINE = re.compile(r"""["']?(?P<key>[^\s:"'][^:"']*)(?:["']\s*)?:(?:\s+(?P<value>.*))?""")
_NESTED_LINE = re.compile(r"(?P<lead>\s*(?:-(?: +|$))?(?:[\w.-]+:(?: +|$))?)(?P<value>.*)")
_PLAIN_TEXT = re.compile(r"\w(?:[ -\"$-9;-~]|:(?=[!-~]))*")  # ASCII with no comment or mapping
_BLOCK_HEADER = re.compile(r"[|>][-+\d]*(\s+#.*)?")
_FENCE_AS_TYPED = re.compile(r"\W?(-{2,}|\+{3}|[–—]-*|[–—]{2,3})")
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_VALUE: tuple[object, ...] = (None, "", [], {})
_MOST_LINES = 2000
_DEEPEST = 8
_LATEST_FENCE = 10
_LINES_TO_SEARCH = 60


class Entry(Struct, frozen=True):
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
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    fenced = text.lstrip()

    def place_of(offset: int) -> Place:
        return Place(file, text.count("\n", 0, offset) + 1)

    opening = place_of(len(text) - len(fenced))
    if not _FENCES.detect(fenced):
        return Document(body=text, strays=_strays(text, file))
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


def compose(keys: Mapping[str, object], prompt: str) -> str:
    """Return the text of a routine file, without the keys that have no value."""
    given = {key: value for key, value in to_builtins(keys).items() if value not in _NO_VALUE}
    block = _FENCES.export(given, Dumper=yaml.SafeDumper, sort_keys=False, width=10**6)
    return "\n".join(["---", *([block] if given else []), "---", prompt.strip(), ""])


def _strays(text: str, file: str) -> list[Entry]:
    """The keys above the first fence that has any, where the opening fence is late or missing."""
    keys: list[Entry] = []
    opened, fenced = True, False
    for number, line in enumerate(text.split("\n", _LINES_TO_SEARCH)[:_LINES_TO_SEARCH], 1):
        if _FENCE_AS_TYPED.fullmatch(line.strip()):
            if keys:
                return keys
            opened = fenced = number <= _LATEST_FENCE
        elif line.startswith("```") and number > 1:  # an example in a prompt
            break
        elif opened and (match := _KEY_LINE.fullmatch(line.strip())):
            keys.append(Entry(match["key"], "", Place(file, number)))
        elif line[:1] not in (" ", "\t", "-") and not (fenced and line[:1] in ("", "#")):
            keys, opened = [], False
    return []


def _split_at_keys(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    filled = [n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    starts = filled[:1] + [n for n in filled[1:] if not re.match(r"[\s\]}]|-( |$)", lines[n])]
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
    if not below and _PLAIN_TEXT.fullmatch(value) and value not in _NULLS:
        return Entry(key, value, place, value)  # as most are, and YAML is the slow part
    rest = lines[1:]
    if below and below[0].startswith("\t"):  # YAML takes no tabs as indentation
        rest = [re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), line) for line in rest]
    starts_below = value[:1] in ("", "#")
    typed = "\n".join(line.strip() for line in (below if starts_below else [value, *below]))
    if key.lower() == "description" and below and ":" in typed and typed[0] not in "\"'|>":
        words = (found["key"] for line in below if (found := _KEY_LINE.fullmatch(line.strip())))
        return Entry(key, typed, place, typed, indented_keys=tuple(words))
    try:
        data = _load(value, rest)
    except yaml.YAMLError:
        data = _repaired(key, rest) if starts_below else _as_text(key, value, below)
    else:
        if typed[:1] in ('"', "'", "|", ">") or re.sub(r"\s#.*", "", typed).strip() in _NULLS:
            return Entry(key, data, place)
    return Entry(key, data, place, None if starts_below and not isinstance(data, str) else typed)


def _as_text(key: str, value: str, below: list[str]) -> str:
    if (quote := value[0]) in "\"'" and value.count(quote) % 2:
        other = '"' if quote == "'" else "'"
        raise ValueError(
            f"a {quote} in `{key}` has no partner; close it, or put the whole value in {other}"
        )
    if re.fullmatch(r'"[^"]*"(\s+#.*)?', value) and "\\" in value:
        raise ValueError(f"in double quotes, a \\ in `{key}` starts an escape; use single quotes")
    nested = any(re.match(r"\s+[\w-]+:(\s|$)|\s*- ", line) for line in below)
    if nested or _BLOCK_HEADER.fullmatch(value):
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


def _scalar(event: yaml.ScalarEvent, depth: int) -> str:
    text = str(event.value)
    if "\0" in text:
        raise ValueError("a value cannot hold the character \\0; remove it")
    if event.style:
        return text
    assert event.start_mark and event.end_mark
    if depth > 1 and event.end_mark.line > event.start_mark.line and " - " in text:
        raise yaml.YAMLError  # an item that is indented too far, which YAML joins to the last
    return "" if text in _NULLS else text


def _build(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Data:
    if isinstance(event, yaml.AliasEvent):
        raise yaml.YAMLError  # with anchors refused, a leading star is only text
    if getattr(event, "anchor", None):
        raise ValueError("YAML anchors and aliases are not supported; write the value out")
    if (getattr(event, "tag", None) or "").startswith("!"):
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
