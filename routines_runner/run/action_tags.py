"""Take the `<routine-action>` blocks out of an answer, as they were written."""

import html
import re

from msgspec import Struct

_OPEN = "<routine-action"
_CLOSE = "</routine-action>"
_ATTRIBUTE = re.compile(r"""\s+([\w-]+)=(?:"([^"]*)"|'([^']*)')""")
_TAG = re.compile(rf"{_OPEN}(?P<attributes>(?:{_ATTRIBUTE.pattern})*)\s*(?P<empty>/?)>")
_ENTITY = re.compile(r"&(?:quot|apos|#39|lt|gt|amp);")
_INLINE_CODE = re.compile(r"`+[^`]*`+")
_RUN_TOGETHER = re.compile(rf"{_CLOSE}\s*{_OPEN}")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_UNREADABLE = (
    'its tag cannot be read; keep it on one line, with each value in "quotes", and with &quot; '
    "for a quote inside one"
)


class Written(Struct, frozen=True):
    """A block that nobody has checked yet."""

    whole: str
    tag: str
    attributes: dict[str, str] = {}
    text: str = ""
    fault: str | None = None  # in its form


class _Code:
    """Follows Markdown's code fences from line to line."""

    def __init__(self) -> None:
        self.fence = ""

    def read(self, line: str) -> None:
        found = _FENCE.fullmatch(line)
        if found is None:
            return
        if not self.fence:
            self.fence = found[1]
        elif found[1].startswith(self.fence) and not found[2].strip():
            self.fence = ""


def split_off_blocks(answer: str) -> tuple[str, list[Written]]:
    """Return the answer without its blocks, and those. One that is quoted has a fault."""
    lines = answer.split("\n")
    rest = []
    blocks = []
    code = _Code()
    index = 0
    while index < len(lines):
        line = lines[index]
        if line.startswith(_OPEN) and not code.fence:
            block = _block_at(lines, index)
            blocks.append(block)
            index += block.whole.count("\n") + 1
            continue
        if line.lstrip().startswith(_OPEN):
            fault = "it is indented or inside a code fence, so it counts as a quotation"
            blocks.append(Written("", line, _attributes(line.lstrip()), fault=fault))
        elif not code.fence and (tag := _tag_within(line)):
            fault = "it does not start its line, so it counts as a quotation"
            blocks.append(Written("", tag, _attributes(tag), fault=fault))
        code.read(line)
        rest.append(line)
        index += 1
    return "\n".join(rest), blocks


def _tag_within(line: str) -> str | None:
    """Return a tag that follows other text, such as a bullet, unless it is written as code."""
    if _OPEN not in line:
        return None
    tag = _TAG.search(_INLINE_CODE.sub("", line))
    return tag[0] if tag and tag["attributes"] else None


def _block_at(lines: list[str], start: int) -> Written:
    first = lines[start]
    tag = _TAG.match(first)
    if tag is None:
        rest = _up_to_the_end([first.removeprefix(_OPEN), *lines[start + 1 :]]) or [first]
        return Written("\n".join(lines[start : start + len(rest)]), first, fault=_UNREADABLE)
    attributes = _attributes(first)
    inner = [] if tag["empty"] else _up_to_the_end([first[tag.end() :], *lines[start + 1 :]])
    if inner is None:
        fault = f"it needs {_CLOSE} at the end of a line, outside any code fence"
        return Written(first, tag[0], attributes, fault=fault)
    whole = "\n".join([first, *lines[start + 1 : start + len(inner)]])
    if len(attributes) < len(_ATTRIBUTE.findall(tag["attributes"])):
        return Written(whole, tag[0], attributes, fault="it gives an attribute twice")
    if _RUN_TOGETHER.search(_without_code(inner)):
        return Written(whole, tag[0], attributes, fault="another block starts on the same line")
    text = "\n".join(inner).rstrip().removesuffix(_CLOSE)
    return Written(whole, tag[0], attributes, text.lstrip("\n").rstrip())


def _up_to_the_end(lines: list[str]) -> list[str] | None:
    """Return the lines up to the closing tag. None if there is none before the next block."""
    code = _Code()
    for count, line in enumerate(lines, 1):
        if line.startswith(_OPEN) and not code.fence:
            return None
        closes = line.rstrip().endswith(_CLOSE)
        code.read(line.rstrip().removesuffix(_CLOSE))
        if closes and not code.fence:
            return lines[:count]
    return None


def _without_code(lines: list[str]) -> str:
    code = _Code()
    prose = []
    for line in lines:
        code.read(line)
        if not code.fence:
            prose.append(_INLINE_CODE.sub("", line))
    return "\n".join(prose)


def _attributes(line: str) -> dict[str, str]:
    tag = _TAG.match(line)
    pairs = _ATTRIBUTE.findall(tag["attributes"]) if tag else []
    return {name: _unescaped(double or single).strip() for name, double, single in pairs}


def _unescaped(value: str) -> str:
    """Undo only the entities that a quoted value needs, as others could make a line break."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), value)
