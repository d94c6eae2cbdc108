"""Other people's text in the shapes that pages show. It never becomes markup of its own."""

import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec import Struct

from routines_runner.engines.reader import Kind
from routines_runner.run.log import PROMPT
from routines_runner.system.text import clean, one_line

_LONGEST_MARKDOWN = 100_000
_LONGEST_DIFF_LINE = 2000
_LOG_LINE = re.compile(r"(\d\d:\d\d:\d\d) (?=(\S+))(?:\S{7,}|.{6}) ?(.*)")
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*]*)\*\*")  # agents write it in summaries; not docs/**
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_CHANGES = {"+": "added", "-": "removed"}
FRAME = "frame"  # the lines of a log's header and footer


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"(?i)https?://|mailto:", url))


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown(text: str, limit: int = _LONGEST_MARKDOWN) -> Markup:
    """No raw HTML, only links to the web, and an image as a link to it."""
    tokens = _MARKDOWN.parse(clean(text if len(text) <= limit else f"{text[:limit]} …"))
    for token in tokens:
        if alignment := token.attrs.pop("style", None):  # the page's policy allows no style
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


_MARKDOWN.add_render_rule(
    "image",
    lambda _renderer, tokens, index, *_: str(
        Markup('<a href="{}">{}</a>').format(
            tokens[index].attrs["src"], tokens[index].content or "image"
        )
    ),
)


def sentence(text: str) -> Markup:
    """A message or a summary, with what it puts in backticks as code."""
    pieces = re.split(r"`([^`]+)`", clean(text))
    code = Markup("<code>{}</code>")
    return Markup().join(
        code.format(piece) if n % 2 else _BOLD.sub(r"\1", piece) for n, piece in enumerate(pieces)
    )


class Block(Struct):
    """Lines of a log that belong together. A tool call has its result."""

    label: str
    time: str
    text: str
    result: str = ""

    @property
    def gist(self) -> str:
        lines = self.text.split("\n", 5)[:5]
        return one_line(" · ".join(line for line in lines if not line.startswith("---")), 200)

    @property
    def is_folded(self) -> bool:
        return self.label in (Kind.TOOL, Kind.RESULT, PROMPT) or (
            self.label == FRAME and "\n" in self.text
        )


def blocks(log: str) -> list[Block]:
    found: list[Block] = []
    lines = (_log_line(line) for line in clean(log).split("\n") if line)
    for label, group in groupby(lines, key=lambda line: line[1]):
        times, _, texts = zip(*group, strict=True)
        if label == Kind.RESULT and found and found[-1].label == Kind.TOOL:
            found[-1].result = "\n".join(texts)
        else:
            found.append(Block(label, times[0], "\n".join(texts)))
    return found


def _log_line(line: str) -> tuple[str, str, str]:
    match = _LOG_LINE.fullmatch(line)
    return (match[1], match[2], match[3]) if match else ("", FRAME, line)


class Line(Struct, frozen=True):
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


class FileDiff(Struct):
    name: str
    remarks: list[str] = []  # such as a new mode
    lines: list[Line] = []

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


class Diff(Struct, frozen=True):
    files: list[FileDiff]
    lines_left_out: int


def read_diff(text: str, most_lines: int) -> Diff:
    *lines, rest = f"{text}\n".split("\n", most_lines)
    pieces = re.split(r"(?m)^diff --git ", "\n".join(lines))[1:]
    return Diff([_file_diff(piece.split("\n")) for piece in pieces], rest.count("\n"))


def _file_diff(lines: list[str]) -> FileDiff:
    body = next((n for n, line in enumerate(lines) if line.startswith("@@")), len(lines))
    same = re.fullmatch(r'("?)\w/(.*)\1 \1\w/\2\1', lines[0])
    remarks = [line for line in lines[1:body] if line and not re.match(r"index|---|\+\+\+", line)]
    return FileDiff(same[2] if same else lines[0], remarks, list(_hunks(lines[body:])))


def _hunks(lines: list[str]) -> Iterator[Line]:
    old = new = 0
    for line in filter(None, lines):
        kind = _CHANGES.get(line[0], "same")
        text = _visible(line.removesuffix("\r")[:_LONGEST_DIFF_LINE])
        if len(line) > _LONGEST_DIFF_LINE + 1:
            text += f" … and {len(line) - _LONGEST_DIFF_LINE:,} more characters"
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        if line[0] in "@\\":
            yield Line("hunk", text)
            continue
        yield Line(kind, text, None if kind == "added" else old, None if kind == "removed" else new)
        old, new = old + (kind != "added"), new + (kind != "removed")


def _visible(line: str) -> str:
    """A reviewer must see the characters that would hide or reorder code."""
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() or c == "\t" else f"<U+{ord(c):04X}>" for c in line)
