"""Changing one key or the prompt of a file, and leaving all else as it was written.

A YAML library's round trip cannot do that: it rejects what these files may hold, such as
`*/15 * * * *` without quotes, and lays the rest out anew. So the text is spliced where the file's
own parser found the key, and that parser reads each result back before it is used.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

import yaml

from routines_runner.definition.document import Entry, parse_document
from routines_runner.definition.keys import KEYS, canonical_key, read_keys
from routines_runner.definition.problems import Place, Problem
from routines_runner.definition.splicing import BLOCK_HEADER, Value, double_quoted
from routines_runner.definition.values import whole_description

_FENCE = re.compile(r"-{3,}\s*")
_BLANK_LINES = re.compile(r"(?:[^\S\n]*\n)*")
_IN_MINUTES = "timeout_minutes"


def obstacle(text: str) -> Problem | None:
    """What makes it unsure where the keys and the prompt are, so that neither can be changed."""
    document = parse_document(text, "")
    document.entries.clear()  # what is wrong with a value is no obstacle
    return next(iter(read_keys(document).problems), None)


def written_values(text: str) -> dict[str, str]:
    """Each known key's value, as a person would type it on one line."""
    values = {}
    for entry in reversed(parse_document(text, "").entries):
        if (key := canonical_key(entry.key)) and not isinstance(entry.data, dict):
            shown = _shown(key, entry)
            values[KEYS[key].sets or key] = f"{shown}m" if shown and key == _IN_MINUTES else shown
    return values


def written_prompt(text: str) -> str:
    return _padded(parse_document(text, "").body)[1]


def with_value(text: str, key: str, value: str) -> str:
    """An empty value removes the key, though not its comments. The text must have no obstacle.

    A new key goes last, except for the description, which goes first.
    """
    lines, value = text.split("\n"), " ".join(value.split())
    if value == written_values(text).get(key, ""):
        return text
    end = _closing_fence(lines)
    if end is None:
        return with_value(f"---\n---\n{text}", key, value)
    entries = parse_document(text, "").entries
    entry = _entry_for(key, entries)
    if entry is None:
        indent = _indent(lines[entries[0].place.line - 1]) if entries else ""
        first = next(n for n, line in enumerate(lines) if line.strip()) + 1
        line = f"{indent}{key}: {_on_one_line(key, value)}"
        lines.insert(first if key == "description" else end, line)
    else:
        span = _span(lines, entry, end)
        lines[span] = _rewritten("\n".join(lines[span]), entry, value)
    return "\n".join(lines)


def with_key_back(text: str, key: str, earlier: str) -> str:
    """Undo a key's removal from the `earlier` text, though other lines were edited since."""
    lines, old = text.split("\n"), earlier.split("\n")
    values, entry = written_values(text), _entry_for(key, parse_document(earlier, "").entries)
    if key in values or entry is None or obstacle(earlier):
        return text
    end, old_end = _closing_fence(lines), _closing_fence(old)
    if end is None or old_end is None:
        return text
    span = _span(old, entry, old_end)
    comments = _rewritten("\n".join(old[span]), entry, "")
    without = [*old[: span.start], *comments, *old[span.stop : old_end + 1]]
    place = _same_place(span.start, without, lines[: end + 1])
    are_left = lines[place : place + len(comments)] == comments
    lines[place : place + (len(comments) if are_left else 0)] = old[span]
    whole = "\n".join(lines)
    others = {name: value for name, value in written_values(whole).items() if name != key}
    return whole if others == values and not obstacle(whole) else text


def with_prompt(text: str, prompt: str) -> str:
    """The blank lines around the prompt stay."""
    body = parse_document(text, "").body
    above, old, below = _padded(body)
    head, new = text.removesuffix(body), _padded(prompt)[1]
    if new == old:
        return text
    if not head and _FENCE.match(new.lstrip()):  # which would read as frontmatter
        head = "---\n---"
    if head and not head.endswith("\n"):
        head += "\n"
    return head + above + new + (below if old else "\n")


def _padded(body: str) -> tuple[str, str, str]:
    """The blank lines above, the text, and the space below."""
    above = _BLANK_LINES.match(body)
    assert above
    text = body[above.end() :].rstrip()
    return above[0], text, body[above.end() + len(text) :]


def _same_place(number: int, before: list[str], after: list[str]) -> int:
    """Where the line of that number is, or was, in the edited lines."""
    stretches = SequenceMatcher(None, before, after).get_opcodes()
    return next(min(at + number - start, to) for _, start, end, at, to in stretches if number < end)


def _entry_for(key: str, entries: list[Entry]) -> Entry | None:
    return next((entry for entry in entries if _sets(entry) == key), None)


def _sets(entry: Entry) -> str | None:
    key = canonical_key(entry.key)
    return key and (KEYS[key].sets or key)


def _shown(key: str, entry: Entry) -> str:
    if items := _items(key, entry):
        typed = (item if _typed(key, item) == [item] else f'"{item}"' for item in items)
        return ", ".join(typed)
    if key == "description" and (entry.verbatim or isinstance(entry.data, str)):
        return " ".join(whole_description(entry).split())
    text = entry.data if isinstance(entry.data, str) else ", ".join(map(str, entry.data))
    return " ".join(text.split())


def _items(key: str, entry: Entry) -> list[str]:
    """Those of a value that is written as a list."""
    return _read_as_list(key, entry) if isinstance(entry.data, list) else []


def _typed(key: str, value: str) -> list[str]:
    """The items in what was typed on one line."""
    return _read_as_list(key, Entry(key, value, Place(""), value))


def _read_as_list(key: str, entry: Entry) -> list[str]:
    with suppress(ValueError):
        read = KEYS[key].kind.read(entry)
        if isinstance(read, tuple) and all(isinstance(item, str) for item in read):
            return list(read)
    return []


def _rewritten(written: str, entry: Entry, value: str) -> list[str]:
    """The lines of a key that is in the file, with a new value."""
    spelling, _, source = written.partition(":")
    key, indent = canonical_key(entry.key) or "", _indent(spelling)
    if key == _IN_MINUTES and re.fullmatch(r"[\d.]+m", value):
        value = value.removesuffix("m")
    elif key == _IN_MINUTES:
        spelling = f"{indent}timeout"
    old = Value(source, is_prose=key == "description")
    comments = [source[start:end] for start, end in old.comments]
    if not value:
        return [indent + comment for comment in comments]
    if spliced := next(_splices(key, entry, old, value, indent), None):
        return f"{spelling}:{spliced}".split("\n")
    if comments and old.comments[0][1] == len(first := source.partition("\n")[0]):
        beside = first[len(first[: old.comments[0][0]].rstrip()) :]
        comments.pop(0)
    else:
        beside = ""
    line = f"{spelling}: {_on_one_line(key, value, beside)}{beside}"
    return [line, *(indent + comment for comment in comments)]


def _splices(key: str, entry: Entry, old: Value, value: str, indent: str) -> Iterator[str]:
    """Those that mean the new value. What other YAML readers could read, they still can."""
    if before := _items(key, entry):
        after = _typed(key, value)
        sources = old.with_items(before, after)
    else:
        before, after = _shown(key, entry).split(), value.split()
        sources = old.with_words(before, after)
    was_yaml = _as_yaml(old.source) == before
    for source in sources:
        is_meant = after and _as_read(key, source, indent) == after
        if is_meant and (_as_yaml(source) == after or not was_yaml):
            yield source


def _on_one_line(key: str, value: str, comment: str = "") -> str:
    """Without quotes where any YAML reader would take it as that text."""
    source = f" {value}{comment}"
    is_plain = value[0] != "[" and _as_read(key, source) == value.split() == _as_yaml(source)
    return value if is_plain else double_quoted(value)


def _as_read(key: str, source: str, indent: str = "") -> list[str] | None:
    """Its items or its words, to the runner."""
    match parse_document(f"---\n{indent}{key}:{source}\n---\n", "").entries:
        case [entry]:
            return _items(key, entry) or _shown(key, entry).split()
    return None


def _as_yaml(source: str) -> object:
    """Its items or its words, to any other reader."""
    with suppress(yaml.YAMLError):
        match yaml.load(f"key:{source}", yaml.BaseLoader):
            case {"key": data}:
                return data.split() if isinstance(data, str) else data
    return None


def _closing_fence(lines: list[str]) -> int | None:
    first = next((n for n, line in enumerate(lines) if line.strip()), None)
    if first is None or not _FENCE.fullmatch(lines[first].lstrip()):
        return None
    return next(n for n in range(first + 1, len(lines)) if _FENCE.fullmatch(lines[n]))


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _span(lines: list[str], entry: Entry, end: int) -> slice:
    """The lines of a key and its value, without the comments that lead to the next key."""
    first = entry.place.line - 1
    last, margin = first + 1, len(_indent(lines[first]))
    is_block = BLOCK_HEADER.match(lines[first].partition(":")[2])
    for number in range(last, end):
        line = lines[number][margin:]
        if not line.strip() or (line.strip()[0] == "#" and not (is_block and line[0].isspace())):
            continue
        if not re.match(r"[\s\]}]|-( |$)", line):
            break
        last = number + 1
    return slice(first, last)
