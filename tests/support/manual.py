"""Reading the pages of the manual."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
# An example is named by the last such file in the paragraph above it, or else by its number.
_FILE_NAME = re.compile(r"(?:\.claude/routines/)?([\w /-]+)\.md")
_EXTENDS = re.compile(r"^extends: _?([\w-]+)", re.MULTILINE)


def tokens(page):
    return MarkdownIt().enable("table").parse(Path(ROOT, page).read_text())


def examples(page):
    found, names, bases = {}, [], []
    for token in tokens(page):
        if token.type == "inline":
            code = (child.content for child in token.children if child.type == "code_inline")
            names = [match[1] for match in map(_FILE_NAME.fullmatch, code) if match]
        elif token.type == "fence" and token.info == "markdown":
            extended = _EXTENDS.findall(token.content)
            bases += extended
            own = [name for name in names if name not in found and name.lstrip("_") not in extended]
            found[own[-1] if own else f"example-{len(found) + 1}"] = token.content
    shown = {name.lstrip("_") for name in found}
    unshown = "---\nworktree: true\n---\nA base that is not shown."
    return found | {f"_{base}": unshown for base in bases if base not in shown}
