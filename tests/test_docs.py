"""The docs keep up with the product."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from typer.main import get_command

from routines_runner.cli.app import build_app
from routines_runner.definition.keys import KEYS
from tests.support.awkward import add_remote
from tests.support.manual import ROOT, examples, tokens

DOCS = sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", *DOCS]
SKILL = ".claude/skills/routines/SKILL.md"


def commands(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        if not command.hidden:
            yield " ".join((*path, name)), command
            yield from commands(command, (*path, name))


COMMANDS = dict(commands(get_command(build_app())))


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
    page = (ROOT / "docs/reference/routine-file.md").read_text()
    first_cells = "".join(re.findall(r"^\| (.+?) \|", page, re.MULTILINE))
    assert [name for name in KEYS if f"`{name}`" not in first_cells] == []
    assert [
        alias for key in KEYS.values() for alias in key.aliases if f"`{alias}`" not in page
    ] == []


def test_every_command_is_documented():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert "daemon start" in COMMANDS
    assert [command for command in COMMANDS if not re.search(rf"`{command}[ `]", page)] == []


def test_every_template_is_documented(repo):
    page = (ROOT / "docs/catalog.md").read_text()
    assert [t["name"] for t in repo.json("catalog") if f"| `{t['name']}` |" not in page] == []


def test_the_commands_and_options_that_are_named_exist():
    text = "".join((ROOT / page).read_text() for page in (*PAGES, SKILL))
    named = re.findall(r"(?:`|^\$ |```sh\n)routines ([a-z]+)([^`#\n]*)", text, re.MULTILINE)
    assert named
    for name, rest in named:
        command = COMMANDS.get(" ".join([name, *rest.split()[:1]])) or COMMANDS[name]
        options = {"--help", *(option for each in command.params for option in each.opts)}
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= options, name + rest


def test_the_readme_lists_every_page():
    assert [page for page in DOCS if page not in links("README.md")] == []


@pytest.mark.parametrize("doc", [doc for doc in (*PAGES, SKILL) if examples(doc)])
def test_a_pages_examples_pass_check(repo, doc):
    add_remote(repo)
    for name, text in examples(doc).items():
        repo.write(f".claude/routines/{name}.md", text)
    # Channels are the reader's own.
    problems = [p for p in repo.json("check", code=None) if "no channel" not in p["message"]]
    assert problems == []


@pytest.mark.parametrize("doc", PAGES)
def test_relative_links_resolve(doc):
    def resolves(link):
        target = (ROOT / doc).parent / unquote(link.path) if link.path else ROOT / doc
        return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))

    relative = [link for link in map(urlsplit, links(doc)) if not (link.scheme or link.netloc)]
    assert [link.geturl() for link in relative if not resolves(link)] == []
