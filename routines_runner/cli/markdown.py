"""Render an agent's Markdown on a terminal."""

from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown
from rich.segment import Segment, Segments

from routines_runner.system.text import clean


def print_markdown(text: str) -> None:
    """Print Markdown and hide nothing: a link shows its address, and HTML shows as text."""
    console = Console()
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = MarkdownIt("js-default").parse(clean(text))
    # Again afterwards, since an entity such as &#x202e; has become its character by then.
    console.print(Segments(Segment(clean(s.text), s.style) for s in console.render(markdown)))
