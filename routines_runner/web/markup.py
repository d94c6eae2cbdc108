"""Other people's text in the shapes that pages show. It never becomes markup of its own."""

import re
from collections.abc import Iterable

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.runs import Run
from routines_runner.system.text import clean
from routines_runner.views.pages.colours import Span

_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*]*)\*\*")  # agents write it in summaries; not docs/**
# A skip for any other reason has lost a run that was wanted.
_NOTHING_TO_DO = (None, Reason.GATE, Reason.INACTIVE_HOURS, Reason.ELSEWHERE, Reason.SUPERSEDED)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"(?i)https?://|mailto:", url))


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable(["table", "strikethrough"])
_TYPED = MarkdownIt("zero", {"breaks": True}).enable(["fence", "newline"])


def markdown(text: str) -> Markup:
    """Render Markdown with no raw HTML, only links to the web, and an image as a link."""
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


def typed(text: str) -> Markup:
    """Render what a person has typed as it is, but for fenced code, which becomes a block."""
    return Markup(_TYPED.render(clean(text)))


def sentence(text: str) -> Markup:
    """Render a message or a summary, with what it puts in backticks as code."""
    pieces = re.split(r"`([^`]+)`", clean(text))
    code = Markup("<code>{}</code>")
    return Markup().join(
        code.format(piece) if n % 2 else _BOLD.sub(r"\1", piece) for n, piece in enumerate(pieces)
    )


def code(spans: Iterable[Span]) -> Markup:
    """Render a line of a diff, in its colours."""
    return Markup("".join(map(_span, spans)))


def _span(span: Span) -> str:
    html = str(escape(span.text))
    if span.colour:
        html = f'<span class="{span.colour}">{html}</span>'
    return f"<mark>{html}</mark>" if span.is_changed else html


def summary_of(text: str, run: Run | None) -> Markup | str:
    """Render a run's summary. What a command has printed is shown as it is."""
    if run is None or not run.is_command:
        return sentence(text)
    is_output = run.succeeded or run.reason is Reason.ERROR
    return text if is_output else sentence(text)


def tone(status: Status, reason: Reason | None) -> str:
    """Return the class that gives a run's mark its colour."""
    if status is Status.SKIPPED and reason not in _NOTHING_TO_DO:
        return "kept-back"
    return status
