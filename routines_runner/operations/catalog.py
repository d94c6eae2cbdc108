"""The templates that ship with the runner.

`catalog/x.md` is the template `x`. Each file in a folder `catalog/x/` is a later step of it, which
is copied along and names the first as `{{ name }}`.
"""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from routines_runner.definition.document import parse_document
from routines_runner.definition.keys import read_keys
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.operations import routine_files
from routines_runner.sandbox import trial
from routines_runner.store.context import Context

TEMPLATES = Path(__file__).parents[1] / "templates"
_CATALOG = TEMPLATES / "catalog"


class Template(Struct, frozen=True):
    name: str
    description: str


def names() -> list[str]:
    return sorted(file.stem for file in _CATALOG.glob("*.md"))


def templates() -> list[Template]:
    return [Template(name, _keys_of(name)["description"]) for name in names()]


def sandbox_trouble(ctx: Context, template: str) -> str | None:
    """Say what to do, if the template needs the sandbox and that does not work here."""
    return trial.trouble(ctx.settings) if _keys_of(template).get("sandbox") else None


def _keys_of(template: str) -> dict[str, Any]:
    return read_keys(parse_document(text_of(template), template)).values


def text_of(template: str) -> str:
    if template not in names():
        hint = did_you_mean(template, names()) or "; `routines catalog` lists them"
        raise UsageError(f"there is no template '{template}'{hint}")
    return (_CATALOG / f"{template}.md").read_text(encoding="utf-8")


def copies(ctx: Context, template: str, name: str) -> dict[str, str]:
    """The routines that a template makes under this name, each with its text."""
    texts = {name: text_of(template)}
    first = routine_files.name_at(ctx.library, routine_files.file_for(ctx.library, name))
    within_quotes = json.dumps(first, ensure_ascii=False)[1:-1]
    for step in sorted((_CATALOG / template).glob("*.md")):
        text = step.read_text(encoding="utf-8")
        texts[f"{first}-{step.stem}"] = text.replace("{{ name }}", within_quotes)
    return texts
