"""Find the lines such as `Routine-Status: ok` in an answer, however untidily they are written."""

import re
from collections.abc import Iterator

from msgspec import Struct

from routines_runner.run.statuses import declared_status

# Models like to dress these lines in Markdown, as a heading, a list or a table.
_TRAILER = re.compile(
    r"(?P<lead>[\s*_`>#|-]{0,10}(?:\d\.[\s*_`]*)?)"
    r"routine[-‐‑–—_ ]?(?P<key>status|summary|next)"
    r"(?P<colon>[*_`]* ?(?:[:=|—–]|- |$)[*_`]*)(?P<value>.*)",
    re.IGNORECASE,
)
_KEY = r"[*_`]{0,3}Routine-(?:Status|Summary|Next)[*_`]{0,3}:"
_BEFORE_A_SECOND = re.compile(rf"[\s,;|]{{1,4}}(?={_KEY})", re.IGNORECASE)
_AFTER_A_SENTENCE = re.compile(rf"(?<=\D[.!?]) +(?={_KEY})", re.IGNORECASE)
_DECORATION = re.compile(r"\s*+(```\w*|-{3,})?\s*+")
_CITATION = re.compile(r"\b(logs?|old|earlier|previous|last|yesterday|says|said)\b", re.IGNORECASE)
_MOST_GROUPS = 20  # each takes a pass over the text
_FULL_LINE = 60  # a line of this length may have been wrapped


class _Group(Struct):
    """Trailers that stand together, in the lines from `start` up to `end`."""

    start: int
    end: int
    values: dict[str, str]


def split_off_trailers(text: str, *, only_at_the_end: bool) -> tuple[str, dict[str, str]]:
    """Return the text without its own trailers, and their values by key. The last status wins."""
    lines = text.split("\n") if only_at_the_end else _one_trailer_a_line(text)
    values: dict[str, str] = {}
    for group in reversed(list(_groups(lines))[-_MOST_GROUPS:]):
        is_last = all(map(_DECORATION.fullmatch, lines[group.end :]))
        may_count = is_last or ("status" in group.values and not only_at_the_end)
        if may_count and not _is_quoted(lines, group, is_last=is_last):
            values = group.values | values
            lines = _without(lines, group)
            if "status" in values:
                break
    if values:
        text = "\n".join(lines)
    return text.rstrip().lstrip("\n"), values


def _one_trailer_a_line(text: str) -> list[str]:
    """Return the lines, with a break before each trailer that runs on from something else."""
    *lines, last = text.rstrip().split("\n")
    broken = []
    for line in [*lines, *_AFTER_A_SENTENCE.split(last, maxsplit=1)]:
        trailer = _TRAILER.fullmatch(line)
        if trailer is None:
            broken.append(line)
            continue
        value, *others = _BEFORE_A_SECOND.split(trailer["value"])
        broken += [line[: trailer.start("value")] + value, *others]
    return broken


def _groups(lines: list[str]) -> Iterator[_Group]:
    index = 0
    while index < len(lines):
        if _TRAILER.fullmatch(lines[index]):
            group = _group_from(lines, index)
            if not _is_prose(lines, group):
                yield group
            index = group.end
        else:
            index += 1


def _group_from(lines: list[str], start: int) -> _Group:
    group = _Group(start, start, {})
    key = ""
    for index in range(start, len(lines)):
        line = lines[index]
        if _is_fence(line):
            break
        if _DECORATION.fullmatch(line):
            continue
        if trailer := _TRAILER.fullmatch(line):
            if _is_set_off(line) != _is_set_off(lines[start]):
                break
            key = trailer["key"].lower()
            group.values[key] = _undressed(trailer)
        elif _goes_on(key, group.values[key], lines[index - 1], line):
            group.values[key] = f"{group.values[key]} {line.lstrip('> ').strip()}".strip()
        else:
            break
        group.end = index + 1
    return group


def _is_prose(lines: list[str], group: _Group) -> bool:
    """Whether it is a sentence about routines, such as "Routine status: all five are on"."""
    status = group.values.get("status", "")
    is_a_sentence = len(status.split()) > 2 and declared_status(status) is None
    return is_a_sentence and "routine status" in lines[group.start].lower()


def _undressed(trailer: re.Match[str]) -> str:
    """Return the value, without the end of the emphasis or table row that wraps the whole line."""
    value = trailer["value"].strip()
    if "|" in trailer["lead"]:
        return value.rstrip("| ")
    opened = re.split(r"[\s>#-]", trailer["lead"])[-1] if trailer["colon"] == ":" else ""
    return value.removesuffix(opened[::-1])


def _goes_on(key: str, value: str, previous: str, line: str) -> bool:
    """Whether the line belongs to the value of the trailer above it."""
    if not value:  # as under a heading
        return True
    if _DECORATION.fullmatch(previous):
        return False
    if line.startswith((" ", "\t")):  # as in git
        return True
    if key != "summary" or previous.rstrip().endswith((".", "!", "?")):
        return False
    return len(previous) >= _FULL_LINE or not line[0].isupper()


def _is_quoted(lines: list[str], group: _Group, *, is_last: bool) -> bool:
    """Whether the trailers are cited, as from an old log. At the end, that must be plain to see."""
    fence = _opening_fence(lines, group)
    before = lines[: group.start if fence is None else fence]
    lead_in = next((line for line in reversed(before) if line.strip(" >")), "")
    introduces = lead_in.rstrip("*_ ").endswith(":")
    cites = introduces and _CITATION.search(lead_in) is not None
    is_set_off = fence is not None or _is_set_off(lines[group.start])
    if is_last:
        return cites and is_set_off
    is_in_a_listing = fence is not None and not _fills_its_fence(lines, group, fence)
    return cites or is_in_a_listing or (introduces and is_set_off)


def _opening_fence(lines: list[str], group: _Group) -> int | None:
    """Return the line that opens the code block in which the group stands, if there is one."""
    fences = [index for index in range(group.start) if _is_fence(lines[index])]
    return fences[-1] if len(fences) % 2 else None


def _fills_its_fence(lines: list[str], group: _Group, fence: int) -> bool:
    after = next((line for line in lines[group.end :] if line.strip()), "```")
    return _is_fence(after) and not "".join(lines[fence + 1 : group.start]).strip()


def _is_set_off(line: str) -> bool:
    return line.startswith((">", "    ", "\t"))


def _is_fence(line: str) -> bool:
    return line.lstrip().startswith("```")


def _without(lines: list[str], group: _Group) -> list[str]:
    """Return the lines without the group, and without a fence or a rule that only served it."""
    before = "\n".join(lines[: group.start]).rstrip()
    after = "\n".join(lines[group.end :]).strip("\n")
    fence = _opening_fence(lines, group)
    if fence is not None and _fills_its_fence(lines, group, fence):
        before = "\n".join(lines[:fence]).rstrip()
        after = after.partition("\n")[2].strip("\n")
    before = before.removesuffix("\n---").rstrip()
    after = after.removeprefix("---").strip("\n")
    return f"{before}\n\n{after}".split("\n")
