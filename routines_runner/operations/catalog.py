"""The templates that ship with the runner.

`catalog/x.md` is the template `x`. Each file in a folder `catalog/x/` is a later step of it, which
is copied along. `{{ name }}` in any of them is the name of the first one's copy.
"""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from routines_runner.definition.document import parse_document
from routines_runner.definition.keys import read_keys
from routines_runner.definition.library import Library
from routines_runner.definition.rewriting import with_value
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.views import files

TEMPLATES = Path(__file__).parents[1] / "templates"
_CATALOG = TEMPLATES / "catalog"
_STARTER = """\
---
description: Say in one line what this does
# When it runs once it is enabled: 30m, hourly, weekdays:09:00, "0 2 * * *" or on-demand.
frequency: daily:09:00
model: sonnet
{environment}
# The most that one run may cost, in US dollars.
budget: 2
---
Summarise the commits of the last 24 hours in three bullet points. Change nothing.
"""
_EXTENDING = """\
# _project.md gives it a fresh copy to work in, what it may run there, and the tests to pass.
extends: _project"""
_ON_ITS_OWN = """\
# read-only, edit or full. Most shell commands also need `allowed_tools`, such as Bash(pytest *).
permissions: edit
# It works in a fresh copy, and what it changes waits on a branch for your review.
worktree: true"""


class Template(Struct, frozen=True):
    name: str
    description: str


def names() -> list[str]:
    return sorted(file.stem for file in _CATALOG.glob("*.md"))


def templates() -> list[Template]:
    return [Template(name, keys_in(text_of(name))["description"]) for name in names()]


def keys_in(text: str) -> dict[str, Any]:
    """Return the keys that a text sets itself."""
    return read_keys(parse_document(text, "")).values


def text_of(template: str) -> str:
    if template not in names():
        hint = did_you_mean(template, names()) or "; `routines catalog` lists them"
        raise UsageError(f"there is no template '{template}'{hint}")
    return (_CATALOG / f"{template}.md").read_text(encoding="utf-8")


def starter(engine: str, *, extends: bool = True) -> str:
    """Return the text of a routine that comes from no template."""
    text = _STARTER.format(environment=_EXTENDING if extends else _ON_ITS_OWN)
    model = ENGINES[engine].starter_model if engine in ENGINES else ""
    return with_value(text, "model", model)


def copies(library: Library, template: str, name: str) -> dict[str, str]:
    """Return the routines that a template makes under this name, each with its text."""
    texts = {name: text_of(template)}
    first = files.name_at(library, files.file_for(library, name))
    within_quotes = json.dumps(first, ensure_ascii=False)[1:-1]
    for step in sorted((_CATALOG / template).glob("*.md")):
        texts[f"{first}-{step.stem}"] = step.read_text(encoding="utf-8")
    return {copy: text.replace("{{ name }}", within_quotes) for copy, text in texts.items()}
