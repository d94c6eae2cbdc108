"""Change a key, a name or the prompt in a file, and leave all else as it was written.

A YAML library's round trip cannot do that: it rejects what these files may hold, such as
`*/15 * * * *` without quotes, and lays the rest out anew. So the text is spliced where the file's
own parser found the key, and that parser reads each result back before it is used.
"""

import re
import textwrap
from collections.abc import Collection
from contextlib import suppress
from difflib import SequenceMatcher

import yaml

from routines_runner.definition.document import Entry, has_content, parse_document, starts_a_key
from routines_runner.definition.keys import KEYS, canonical_key, key_set_by, read_keys
from routines_runner.definition.problems import Place, Problem
from routines_runner.definition.splicing import BLOCK_HEADER, Value, double_quoted, indent_of
from routines_runner.definition.values import SHELL, whole_description

_FENCE = re.compile(r"-{3,}\s*")
_BLANK_LINES = re.compile(r"(?:[^\S\n]*\n)*")
_IN_MINUTES = "timeout_minutes"


def obstacle(text: str) -> Problem | None:
    """Return the problem, if any, that leaves it unsure where the keys and the prompt are."""
    document = parse_document(text, "")
    document.entries.clear()  # what is wrong with a value is no obstacle
    problems = read_keys(document).problems
    return problems[0] if problems else None


def written_values(text: str) -> dict[str, str]:
    """Return each known key's value, as a person would type it on one line."""
    values = {}
    for entry in reversed(_entries(text)):  # of two entries for one key, the first counts
        key = canonical_key(entry.key)
        if key is None or isinstance(entry.data, dict):
            continue
        shown = _shown(key, entry)
        if shown and key == _IN_MINUTES:
            shown += "m"
        values[KEYS[key].sets or key] = shown
    return values


def written_script(text: str, key: str) -> str:
    """Return a shell command as the shell gets it, in which spaces and line breaks count."""
    entry = _entry_for(key, _entries(text))
    with suppress(ValueError):
        return str(SHELL.read(entry)) if entry else ""
    return written_values(text).get(key, "")


def written_prompt(text: str) -> str:
    _, prompt, _ = _split_off_space(parse_document(text, "").body)
    return prompt


def with_value(text: str, key: str, value: str) -> str:
    """Return the text with the key set to the value. The text must have no obstacle.

    An empty value removes the key, though not its comments. A new key goes last, except for the
    description, which goes first.
    """
    value = " ".join(value.split())
    if value == written_values(text).get(key, ""):
        return text
    lines = text.split("\n")
    fences = _fences(lines)
    if fences is None:
        return with_value(f"---\n---\n{text}", key, value)
    opening, closing = fences
    entries = _entries(text)
    if entry := _entry_for(key, entries):
        span = _span(lines, entry)
        lines[span] = _rewritten("\n".join(lines[span]), entry, value)
    else:
        indent = indent_of(lines[entries[0].place.line - 1]) if entries else ""
        position = opening + 1 if key == "description" else closing
        lines.insert(position, f"{indent}{key}: {_on_one_line(key, value)}")
    return "\n".join(lines)


def with_script(text: str, key: str, script: str) -> str:
    """Return the text with the key set to a shell command, which is kept to the letter."""
    script = script.strip()
    if script == written_script(text, key):
        return text
    on_one_line = with_value(text, key, script)
    if written_script(on_one_line, key) == script:
        return on_one_line
    lines = on_one_line.split("\n")
    entry = _entry_for(key, _entries(on_one_line))
    assert entry
    span = _span(lines, entry)
    written = "\n".join(lines[span])
    spelling = written.partition(":")[0]
    indent = indent_of(spelling)
    comments = _rewritten(written, entry, "")
    block = textwrap.indent(script, f"{indent}  ").split("\n")
    lines[span] = [*comments, f"{spelling}: |", *block]
    return "\n".join(lines)


def keys_in_the_prompt(text: str) -> list[str]:
    """Return the keys of a second frontmatter at the top of the prompt, where they do nothing."""
    return [key for key in map(key_set_by, _entries(written_prompt(text))) if key]


def with_keys_from_the_prompt(text: str) -> str:
    """Return the text with that second frontmatter moved into the first. Its values win."""
    pasted = written_prompt(text).split("\n")
    fenced = _down_to_the_prompt(pasted)
    for key in keys_in_the_prompt(text):
        lines = text.split("\n")
        if entry := _entry_for(key, _entries(text)):
            span = _span(lines, entry)
            lines[span] = _rewritten("\n".join(lines[span]), entry, "")
        text = "\n".join(lines)
    head = _down_to_the_prompt(text.split("\n"))
    return "\n".join([*head[:-1], *fenced[1:], *pasted[len(fenced) :], ""])


def with_name_changed(text: str, keys: Collection[str], old: str, new: str) -> str:
    """Return the text with a routine's new name wherever one of the keys gives the old one."""
    # `extends` may give the name as a path, such as ./team/review.md.
    pattern = r"(?:\./)?" + re.escape(old).replace(r"\-", "[-/]") + r"(?:\.md)?"
    if not re.search(pattern, text, re.IGNORECASE):
        return text
    lines = text.split("\n")
    for entry in _entries(text):
        if key_set_by(entry) in keys:
            span = _span(lines, entry)
            spelling, _, source = "\n".join(lines[span]).partition(":")
            field = "trigger" if key_set_by(entry) == "actions" else None
            lines[span] = f"{spelling}:{Value(source).with_name(pattern, new, field)}".split("\n")
    return "\n".join(lines)


def with_key_back(text: str, key: str, earlier: str) -> str:
    """Undo a key's removal from the `earlier` text, though other lines were edited since."""
    values = written_values(text)
    entry = _entry_for(key, _entries(earlier))
    if key in values or entry is None or obstacle(earlier):
        return text
    lines = text.split("\n")
    old = earlier.split("\n")
    frontmatter = _down_to_the_prompt(lines)
    if not frontmatter:
        return text
    span = _span(old, entry)
    comments = _rewritten("\n".join(old[span]), entry, "")
    just_after_removal = _down_to_the_prompt(old)
    just_after_removal[span] = comments
    start = _same_place(span.start, just_after_removal, frontmatter)
    end = start
    if lines[start : start + len(comments)] == comments:  # they come back with the key
        end += len(comments)
    lines[start:end] = old[span]
    restored = "\n".join(lines)
    others = {name: value for name, value in written_values(restored).items() if name != key}
    if others != values or obstacle(restored):
        return text
    return restored


def with_prompt(text: str, prompt: str) -> str:
    """Return the text with another prompt, and the same blank lines around it."""
    body = parse_document(text, "").body
    above, old, below = _split_off_space(body)
    _, new, _ = _split_off_space(prompt)
    if new == old:
        return text
    head = text.removesuffix(body)
    if not head and _FENCE.match(new.lstrip()):  # which would read as frontmatter
        head = "---\n---"
    if head and not head.endswith("\n"):
        head += "\n"
    if not old:
        below = "\n"
    return head + above + new + below


def _split_off_space(body: str) -> tuple[str, str, str]:
    """Return the blank lines above the text, the text, and the space below it."""
    above = _BLANK_LINES.match(body)
    assert above
    text = body[above.end() :].rstrip()
    return above[0], text, body[above.end() + len(text) :]


def _same_place(number: int, before: list[str], after: list[str]) -> int:
    """Return where the line of that number is, or was, in the edited lines."""
    stretches = SequenceMatcher(None, before, after).get_opcodes()
    for _, old_start, old_end, new_start, new_end in stretches:
        if number < old_end:
            return min(new_start + number - old_start, new_end)
    return len(after)


def _entries(text: str) -> list[Entry]:
    return parse_document(text, "").entries


def _entry_for(key: str, entries: list[Entry]) -> Entry | None:
    return next((entry for entry in entries if key_set_by(entry) == key), None)


def _shown(key: str, entry: Entry) -> str:
    """Return the entry's value on one line."""
    if items := _items(key, entry):
        return ", ".join(_quoted_if_needed(key, item) for item in items)
    if key == "description" and (entry.verbatim or isinstance(entry.data, str)):
        text = whole_description(entry)
    elif isinstance(entry.data, str):
        text = entry.data
    else:
        text = ", ".join(map(str, entry.data))
    return " ".join(text.split())


def _quoted_if_needed(key: str, item: str) -> str:
    return item if _typed_items(key, item) == [item] else f'"{item}"'


def _items(key: str, entry: Entry) -> list[str]:
    """Return the items of a value that is written as a list, and none for any other."""
    if not isinstance(entry.data, list):
        return []
    return _read_as_list(key, entry)


def _typed_items(key: str, value: str) -> list[str]:
    """Return the items in what was typed on one line."""
    return _read_as_list(key, Entry(key, value, Place(""), value))


def _read_as_list(key: str, entry: Entry) -> list[str]:
    with suppress(ValueError):
        read = KEYS[key].type.read(entry)
        if isinstance(read, tuple) and all(isinstance(item, str) for item in read):
            return list(read)
    return []


def _rewritten(written: str, entry: Entry, value: str) -> list[str]:
    """Return the lines of a key that is in the file, with a new value."""
    spelling, _, source = written.partition(":")
    key = canonical_key(entry.key) or ""
    indent = indent_of(spelling)
    if key == _IN_MINUTES and re.fullmatch(r"[\d.]+m", value):
        value = value.removesuffix("m")
    elif key == _IN_MINUTES:
        spelling = f"{indent}timeout"
    old = Value(source, is_prose=key == "description")
    comment_lines = [indent + source[start:end] for start, end in old.comments]
    if not value:
        return comment_lines
    if spliced := _spliced_in(key, entry, old, value, indent):
        return f"{spelling}:{spliced}".split("\n")
    beside = _comment_beside(old)
    if beside:
        comment_lines.pop(0)
    return [f"{spelling}: {_on_one_line(key, value, beside)}{beside}", *comment_lines]


def _comment_beside(value: Value) -> str:
    """Return the comment on the key's own line, with the space before it."""
    line = value.source.partition("\n")[0]
    for start, end in value.comments:
        if end == len(line):
            return line.removeprefix(line[:start].rstrip())
    return ""


def _spliced_in(key: str, entry: Entry, old: Value, value: str, indent: str) -> str | None:
    """Return the old source with the new value spliced in, if that reads back as it was meant.

    What other YAML readers could read, they still must.
    """
    if before := _items(key, entry):
        after = _typed_items(key, value)
        sources = old.with_items(before, after)
    else:
        before = _shown(key, entry).split()
        after = value.split()
        sources = old.with_words(before, after)
    if not after:
        return None
    was_yaml = _as_yaml(old.source) == before
    for source in sources:
        if was_yaml and _as_yaml(source) != after:
            continue
        if _as_read(key, source, indent) == after:
            return source
    return None


def _on_one_line(key: str, value: str, comment: str = "") -> str:
    """Return the value in quotes, unless every YAML reader takes it as that text without them."""
    source = f" {value}{comment}"
    words = value.split()
    if value.startswith("[") or _as_read(key, source) != words or _as_yaml(source) != words:
        return double_quoted(value)
    return value


def _as_read(key: str, source: str, indent: str = "") -> list[str] | None:
    """Return the items or the words that the runner reads in a source."""
    match _entries(f"---\n{indent}{key}:{source}\n---\n"):
        case [entry]:
            return _items(key, entry) or _shown(key, entry).split()
    return None


def _as_yaml(source: str) -> object:
    """Return the items or the words that any other reader reads in a source."""
    with suppress(yaml.YAMLError):
        match yaml.load(f"key:{source}", yaml.BaseLoader):
            case {"key": data}:
                return data.split() if isinstance(data, str) else data
    return None


def _fences(lines: list[str]) -> tuple[int, int] | None:
    """Return the indexes of the frontmatter's two fences, if there is any frontmatter."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if not filled or not _FENCE.fullmatch(lines[filled[0]].lstrip()):
        return None
    closing = next(number for number in filled[1:] if _FENCE.fullmatch(lines[number]))
    return filled[0], closing


def _down_to_the_prompt(lines: list[str]) -> list[str]:
    """Return the lines up to and including the closing fence, or none."""
    fences = _fences(lines)
    return lines[: fences[1] + 1] if fences else []


def _span(lines: list[str], entry: Entry) -> slice:
    """Return the lines of a key and its value, without the comments that lead to the next key."""
    first = entry.place.line - 1
    margin = len(indent_of(lines[first]))
    is_block = BLOCK_HEADER.match(lines[first].partition(":")[2])
    closing_fence = len(_down_to_the_prompt(lines)) - 1
    last = first
    for number in range(first + 1, closing_fence):
        line = lines[number][margin:]
        if starts_a_key(line):
            break
        is_text_of_block = is_block and line.strip() and line[0].isspace()  # even after a #
        if has_content(line) or is_text_of_block:
            last = number
    return slice(first, last + 1)
