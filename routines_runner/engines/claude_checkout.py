"""Hand a worktree run the Claude Code settings that its owner has for the checkout.

Claude Code finds them through git, and a run's git directory does not lead to the checkout.
"""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from routines_runner.engines.base import Environment, home_in
from routines_runner.engines.claude_settings import (
    LOCAL,
    SHARED,
    Json,
    SettingsFile,
    merged,
    read_settings,
)
from routines_runner.models.plan import RunPlan


class _Project(Struct, rename="camel"):
    """What `~/.claude.json` says of one project."""

    has_trust_dialog_accepted: bool = False
    mcp_servers: Json = {}
    disabled_mcp_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []


class _State(Struct):
    projects: dict[str, _Project] = {}


class Inherited(Struct, frozen=True):
    """What a run gets from the checkout."""

    settings: Json = {}
    mcp_servers: Json = {}


def from_checkout(plan: RunPlan, root: Path, env: Environment) -> Inherited:
    """Return the settings and MCP servers that the run would have had in the checkout.

    `root` is the project's folder in the worktree. A sandboxed run gets only what restricts it.
    """
    if not plan.start:
        return Inherited()
    checkout = plan.project.at_home.top
    project = _project(checkout, env)
    top = plan.project.top_of(root)
    local = []
    if not (top / LOCAL).exists():
        local = read_settings(top, checkout / LOCAL)

    settings = _restrictions(project, local)
    if plan.routine.sandbox:
        return Inherited(settings)

    trusted = []
    if project.has_trust_dialog_accepted:
        cwd = root / plan.routine.cwd
        trusted = read_settings(cwd, cwd / SHARED)
    for file in (*trusted, *local):
        settings = merged(settings, _allowances(file))
    for file in local:
        others = {key: value for key, value in file.content.items() if key != "permissions"}
        settings = merged(others, settings)
    return Inherited(settings, project.mcp_servers)


def _restrictions(project: _Project, local: list[SettingsFile]) -> Json:
    """Return settings with the servers that are switched off, and the rules that deny."""
    settings: Json = {}
    disabled = [*project.disabled_mcp_servers, *project.disabled_mcpjson_servers]
    if disabled:
        settings["deniedMcpServers"] = [{"serverName": name} for name in disabled]
    for file in local:
        settings = merged(settings, {"permissions": {"deny": list(file.refusals())}})
    return settings


def _allowances(file: SettingsFile) -> Json:
    """Return settings with the rules that allow, and the extra folders."""
    permissions = {
        "allow": list(file.anchored("allow")),
        "additionalDirectories": file.rules("additionalDirectories"),
    }
    return {"permissions": permissions}


def _project(checkout: Path, env: Environment) -> _Project:
    file = Path(env.get("CLAUDE_CONFIG_DIR") or home_in(env)) / ".claude.json"
    with suppress(OSError, DecodeError, KeyError):
        return json.decode(file.read_bytes(), type=_State).projects[str(checkout)]
    return _Project()
