"""The docs keep up with the product."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from routines_runner.cli.app import build_app
from routines_runner.definition.keys import KEYS
from tests.support.awkward import add_remote

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
SKILL = ".claude/skills/routines/SKILL.md"
# An example is named by the last such file in the paragraph above it, or else by its number.
_FILE_NAME = re.compile(r"(?:\.claude/routines/)?([\w /-]+)\.md")
_EXTENDS = re.compile(r"^extends: _?([\w-]+)", re.MULTILINE)


def tokens(page):
    return MarkdownIt().enable("table").parse(Path(ROOT, page).read_text())


def commands(group, path=("routines",)):
    for name, command in getattr(group, "commands", {}).items():
        if not command.hidden:
            yield " ".join((*path, name))
            yield from commands(command, (*path, name))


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
    return found | {f"_{base}": "A base that is not shown." for base in bases if base not in shown}


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[n + 1].content for n, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [
        str(target) for child in inline if (target := child.attrGet("href") or child.attrGet("src"))
    ]


def test_every_key_has_a_row_and_every_alias_is_named():
    page = (ROOT / "docs/routine-file.md").read_text()
    assert [name for name in KEYS if f"\n| `{name}` |" not in page] == []
    assert [
        alias for key in KEYS.values() for alias in key.aliases if f"`{alias}`" not in page
    ] == []


def test_every_command_is_documented():
    page, known = (ROOT / "docs/commands.md").read_text(), list(commands(get_command(build_app())))
    assert "routines daemon start" in known
    assert [command for command in known if not re.search(rf"{command}(?![\w-])", page)] == []


def test_every_template_is_documented(repo):
    page = (ROOT / "docs/catalog.md").read_text()
    assert [t["name"] for t in repo.json("catalog") if f"| `{t['name']}` |" not in page] == []


def test_the_skill_names_only_commands_that_exist():
    named = set(re.findall(r"`(routines [a-z]+)", (ROOT / SKILL).read_text()))
    assert named and named <= set(commands(get_command(build_app())))


@pytest.mark.parametrize("page", [page for page in (*PAGES, SKILL) if examples(page)])
def test_a_pages_examples_pass_check(repo, page):
    add_remote(repo)
    for name, text in examples(page).items():
        repo.write(f".claude/routines/{name}.md", text)
    # Channels are the reader's own.
    problems = [p for p in repo.json("check", code=None) if "no channel" not in p["message"]]
    assert problems == []


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    def resolves(link):
        target = (ROOT / page).parent / unquote(link.path) if link.path else ROOT / page
        return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))

    relative = [link for link in map(urlsplit, links(page)) if not (link.scheme or link.netloc)]
    assert [link.geturl() for link in relative if not resolves(link)] == []
