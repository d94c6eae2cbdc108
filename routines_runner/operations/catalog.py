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
from routines_runner.errors import JSON_ERRORS, UsageError, did_you_mean
from routines_runner.operations import catalog, routine_files
from routines_runner.sandbox import diagnosis
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically
from routines_runner.views import files

_FIRST_ROUTINE = "nightly-review"
_SKILL = ".claude/skills/routines/SKILL.md"
_SERVER = {"command": "routines", "args": ["mcp"]}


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
    return diagnosis.trouble(ctx.settings) if _keys_of(template).get("sandbox") else None


def _keys_of(template: str) -> dict[str, Any]:
    return read_keys(parse_document(text_of(template), template)).values


def text_of(template: str) -> str:
    if template not in names():
        hint = did_you_mean(template, names()) or "; `routines catalog` lists them"
        raise UsageError(f"there is no template '{template}'{hint}")
    return (_CATALOG / f"{template}.md").read_text(encoding="utf-8")


def copies(ctx: Context, template: str, name: str) -> dict[str, str]:
    """Return the routines that a template makes under this name, each with its text."""
    texts = {name: text_of(template)}
    first = files.name_at(ctx.library, files.file_for(ctx.library, name))
    within_quotes = json.dumps(first, ensure_ascii=False)[1:-1]
    for step in sorted((_CATALOG / template).glob("*.md")):
        text = step.read_text(encoding="utf-8")
        texts[f"{first}-{step.stem}"] = text.replace("{{ name }}", within_quotes)
    return texts


class SetUp(Struct, frozen=True):
    verb: str
    file: Path
    about: str


def set_up(ctx: Context, *, mcp: bool) -> list[SetUp]:
    file = ctx.project.root / ".mcp.json"
    config = _read_config(file) if mcp else None  # first, so that a bad one changes nothing
    steps = [_first_routine(ctx), _skill(ctx.project.root / _SKILL)]
    return steps if config is None else [*steps, _add_server(file, config)]


def _first_routine(ctx: Context) -> SetUp:
    if ctx.library.disk.names():
        return SetUp("Kept", ctx.project.routines, "it has routines already")
    [file] = routine_files.add(ctx, catalog.copies(ctx, _FIRST_ROUTINE, _FIRST_ROUTINE))
    return SetUp("Wrote", file, "a first routine, which reviews new commits and changes nothing")


def _skill(file: Path) -> SetUp:
    skill = (catalog.TEMPLATES / "skill.md").read_bytes()
    if file.exists():
        is_ours = file.read_bytes().splitlines() == skill.splitlines()
        differs = "it differs from this version's; to get that, delete it and run this again"
        return SetUp("Kept", file, "it is up to date" if is_ours else differs)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, skill)
    return SetUp("Wrote", file, "it teaches Claude Code to write routines")


def _read_config(file: Path) -> dict[str, Any]:
    try:
        config = json.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except JSON_ERRORS as error:
        raise UsageError(f"{file} is not valid JSON ({error}); correct it first") from None
    if not (isinstance(config, dict) and isinstance(config.get("mcpServers", {}), dict)):
        raise UsageError(f'{file} must have the form {{"mcpServers": {{...}}}}; correct it first')
    return config


def _add_server(file: Path, config: dict[str, Any]) -> SetUp:
    servers = config.setdefault("mcpServers", {})
    existed = file.exists()
    if "routines" in servers:
        return SetUp("Kept", file, "it has a server named routines already")
    servers["routines"] = _SERVER
    text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
    mode = file.stat().st_mode if existed else 0o666  # it may hold tokens
    write_atomically(file.resolve(), text.encode(errors="backslashreplace"), mode=mode)
    return SetUp("Updated" if existed else "Wrote", file, "Claude Code will offer the tools")
