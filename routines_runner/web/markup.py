"""Other people's text in the shapes that pages show. It never becomes markup of its own."""

import re
from itertools import groupby

from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec import Struct

from routines_runner.engines.reader import Kind
from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.run.log import PROMPT
from routines_runner.system.text import clean, one_line

_LOG_LINE = re.compile(r"(\d\d:\d\d:\d\d) (?=(\S+))(?:\S{7,}|.{6}) ?(.*)")
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*]*)\*\*")  # agents write it in summaries; not docs/**
FRAME = "frame"  # the lines of a log's header and footer


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"(?i)https?://|mailto:", url))


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown(text: str) -> Markup:
    """No raw HTML, only links to the web, and an image as a link to it."""
    tokens = _MARKDOWN.parse(clean(text))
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


def summary_of(text: str, run: Run | None) -> Markup | str:
    """What a command has printed is shown as it is."""
    is_output = run and run.engine == "command" and (run.succeeded or run.reason is Reason.ERROR)
    return text if is_output else sentence(text)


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
