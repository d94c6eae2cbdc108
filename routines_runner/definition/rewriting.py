"""Changing one key or the prompt of a file, and leaving every other line as it was written."""

import json
import re
from contextlib import suppress

from routines_runner.definition.document import Entry, parse_document
from routines_runner.definition.keys import KEYS, canonical_key

_FENCE = re.compile(r"-{3,}\s*")
_COMMENT = re.compile(r"""[^:]*:\s*(?:"(?:\\.|[^"\\])*"|'[^']*')?.*?(\s+#(?!\d).*)?""")


def written_values(text: str) -> dict[str, str]:
    """Each known key's value, as a person would type it on one line."""
    values = {}
    for entry in parse_document(text, "").entries:
        key, data = canonical_key(entry.key), entry.data
        if key == "description":
            with suppress(ValueError):
                data = KEYS[key].kind.read(entry)
        if key and not isinstance(data, dict):
            values[key] = data if isinstance(data, str) else ", ".join(map(str, data))
    return values


def with_value(text: str, key: str, value: str) -> str:
    """An empty value removes the key. A new key goes last."""
    lines, value = text.split("\n"), " ".join(value.split())
    end = _closing_fence(lines)
    if end is None:
        unclosed = parse_document(text, "").problems
        return with_value(f"---\n---\n{text}", key, value) if value and not unclosed else text
    entries = parse_document(text, "").entries
    entry = next((e for e in entries if canonical_key(e.key) == key), None)
    indent = _indent(lines[entries[0].place.line - 1]) if entries else ""
    first, last = _span(lines, entry, end) if entry else (end, end)
    match = _COMMENT.fullmatch(lines[first]) if entry else None
    comment = (match and match[1]) or ""
    spelling = entry.key if entry else key
    line = f"{spelling}: {_as_yaml(key, value)}{comment}" if value else comment.strip()
    comments_below = [below for below in lines[first + 1 : last] if below.strip().startswith("#")]
    lines[first:last] = [*([indent + line] if line else []), *comments_below]
    return "\n".join(lines)


def with_prompt(text: str, prompt: str) -> str:
    lines = text.split("\n")
    end = _closing_fence(lines)
    if end is None and parse_document(text, "").problems:  # where it starts cannot be told
        return text
    fenced = end is None and _FENCE.match(prompt.lstrip())  # which would read as frontmatter
    head = ["---", "---"] if fenced else lines[: 0 if end is None else end + 1]
    return "\n".join([*head, prompt.removesuffix("\n"), ""])


def _closing_fence(lines: list[str]) -> int | None:
    first = next((n for n, line in enumerate(lines) if line.strip()), None)
    if first is None or not _FENCE.fullmatch(lines[first].lstrip()):
        return None
    return next((n for n in range(first + 1, len(lines)) if _FENCE.fullmatch(lines[n])), None)


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _span(lines: list[str], entry: Entry, end: int) -> tuple[int, int]:
    """The lines of a key and its value, without the comments that lead to the next key."""
    first = entry.place.line - 1
    last, margin = first + 1, len(_indent(lines[first]))
    for number in range(last, end):
        if lines[number].strip()[:1] in ("", "#"):
            continue
        if not re.match(r"[\s\]}]|-( |$)", lines[number][margin:]):
            break
        last = number + 1
    return first, last


def _as_yaml(key: str, value: str) -> str:
    """Without quotes where any YAML reader would take it as that text."""
    plain = re.fullmatch(r"[\w$][^#]*", value) and not re.search(r":( |$)", value)
    if plain and written_values(f"---\n{key}: {value}\n---\n").get(key) == value:
        return value
    return json.dumps(value, ensure_ascii=False)
