"""`init` and `new`: write a project's first files, and further routines. Nothing is enabled."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from routines_runner.errors import JSON_ERRORS, UsageError, command
from routines_runner.models.routine import Permissions
from routines_runner.operations import catalog, project_base, routine_files
from routines_runner.operations.project_base import Ask, Base
from routines_runner.store.context import Context
from routines_runner.system.files import write_atomically
from routines_runner.views.files import name_at
from routines_runner.views.report import Report

_FIRST_ROUTINE = "nightly-review"
_SKILL = ".claude/skills/routines/SKILL.md"
_SERVER = {"command": "routines", "args": ["mcp"]}
# The lines by which a template insists on the sandbox, with their comment.
_OWN_SANDBOX = re.compile(r"^#.*\npermissions: full\nsandbox: true\n", re.MULTILINE)


def init(ctx: Context, ask: Ask, *, mcp: bool = False) -> Report[None]:
    """Set a project up. What a person has written is kept."""
    mcp_file = ctx.project.root / ".mcp.json"
    config = _read_config(mcp_file) if mcp else None  # first, so that a bad one changes nothing
    existing = project_base.file_of(ctx.library)
    base = project_base.provide(ctx.library, ask)
    lines = list(base.lines)
    if existing and not lines:
        lines.append(_said("Kept", existing, "it is there already"))
    is_first = not ctx.library.disk.names()
    lines += [*_first_routines(ctx), _skill(ctx.project.root / _SKILL)]
    warnings = list(base.warnings)
    if config is not None:
        lines.append(_add_server(mcp_file, config))
        if not shutil.which("routines"):
            warnings.append("`routines` is not on the PATH, where Claude Code will look for it.")
    if "verify" in base.result.keys:
        lines.append("Next, `routines check --verify` runs the tests as a run would, at no cost.")
    name = _FIRST_ROUTINE if is_first else "NAME"
    lines += [
        f"Commit the files. {command('trigger', name)} runs a routine now, and "
        f"{command('enable', name)} puts it on its schedule.",
        "Nothing was enabled. `routines catalog` has more routines.",
    ]
    return Report(None, lines, warnings=warnings)


def new(ctx: Context, ask: Ask, name: str | None, template: str | None) -> Report[list[Path]]:
    """Write a routine from the starter or a template, and `_project.md` if it needs that."""
    if name is None:
        name = template
    if name is None:
        raise UsageError("give it a name, or name a template with --from")
    if template is None:
        texts = {name: catalog.starter(ctx.settings.engine)}
    else:
        texts = catalog.copies(ctx.library, template, name)
    routine_files.files_for(ctx, texts)  # so that a bad name stops it before it asks or writes
    needs_sandbox = any(map(_OWN_SANDBOX.search, texts.values()))
    base = _base_for(ctx, ask, texts, needs_sandbox=needs_sandbox)
    warnings = list(base.warnings)
    keys = base.result.keys
    if keys.get("sandbox") and keys.get("permissions") is Permissions.FULL:
        # They leave the sandbox to the base, and so get the options that it is given there.
        texts = {name: _OWN_SANDBOX.sub("", text) for name, text in texts.items()}
    elif needs_sandbox and base.result.sandbox_trouble:
        warnings.append("This routine runs only in the sandbox, so it fails until then.")
    written = routine_files.add(ctx, texts)
    lines = [*base.lines, *_describe_new(ctx, texts, written, with_base=bool(base.lines))]
    return Report(written, lines, warnings=warnings)


def _base_for(
    ctx: Context, ask: Ask, texts: Mapping[str, str], *, needs_sandbox: bool
) -> Report[Base]:
    """Provide the base if these routines extend it, and it is missing or they use the sandbox."""
    if not any("extends" in catalog.keys_in(text) for text in texts.values()):
        return Report(Base({}))
    if file := project_base.file_of(ctx.library):
        keys = project_base.keys_in(file)
        if not (needs_sandbox or keys.get("sandbox")):
            return Report(Base(keys))
    return project_base.provide(ctx.library, ask)


def _describe_new(
    ctx: Context, texts: Mapping[str, str], written: Sequence[Path], *, with_base: bool
) -> Iterator[str]:
    paths = ", ".join(map(os.path.relpath, written))
    first, *steps = (name_at(ctx.library, file) for file in written)
    followers = [step for step in steps if "after" in catalog.keys_in(texts[step])]
    trigger = command("trigger", first)
    them = "them" if steps or with_base else "it"
    yield f"Wrote {paths}. Edit {them} and commit {them}."
    if followers:
        enable = " and ".join(command("enable", follower) for follower in followers)
        yield f"Enable the later steps with {enable}, then start the first with {trigger}."
    else:
        yield f"Try it with {trigger}, then switch it on with {command('enable', first)}."


def _said(verb: str, file: Path, about: str) -> str:
    return f"{verb} {os.path.relpath(file)}: {about}."


def _first_routines(ctx: Context) -> list[str]:
    if ctx.library.disk.names():
        return [_said("Kept", ctx.project.routines, "it has routines already")]
    texts = catalog.copies(ctx.library, _FIRST_ROUTINE, _FIRST_ROUTINE)
    review, fixer = routine_files.add(ctx, texts)
    return [
        _said("Wrote", review, "a first routine, which finds faults in new commits"),
        _said("Wrote", fixer, "it proposes a fix for each that you accept"),
    ]


def _skill(file: Path) -> str:
    skill = (catalog.TEMPLATES / "skill.md").read_bytes()
    if file.exists():
        is_ours = file.read_bytes().splitlines() == skill.splitlines()
        differs = "it differs from this version's; to get that, delete it and run this again"
        return _said("Kept", file, "it is up to date" if is_ours else differs)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, skill)
    return _said("Wrote", file, "it teaches Claude Code to write routines")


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


def _add_server(file: Path, config: dict[str, Any]) -> str:
    servers = config.setdefault("mcpServers", {})
    existed = file.exists()
    if "routines" in servers:
        return _said("Kept", file, "it has a server named routines already")
    servers["routines"] = _SERVER
    text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
    mode = file.stat().st_mode if existed else 0o666  # it may hold tokens
    write_atomically(file.resolve(), text.encode(errors="backslashreplace"), mode=mode)
    return _said("Updated" if existed else "Wrote", file, "Claude Code will offer the tools")
