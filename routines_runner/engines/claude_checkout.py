"""Hand a worktree run the Claude Code settings that its owner has for the checkout.

Claude Code finds them through git, and a run's git directory does not lead to the checkout.
"""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from routines_runner.engines.base import Environment, home_in
from routines_runner.engines.claude_settings import LOCAL, SHARED, Json, merged, read_settings
from routines_runner.models.plan import RunPlan


class _Project(Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False
    mcp_servers: Json = {}
    disabled_mcp_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []


class _State(Struct):
    projects: dict[str, _Project] = {}


class Inherited(Struct, frozen=True):
    settings: Json = {}
    mcp_servers: Json = {}


def from_checkout(plan: RunPlan, root: Path, env: Environment) -> Inherited:
    """`root` is the project's folder in the worktree. A sandbox gets only what restricts it."""
    if not plan.start:
        return Inherited()
    checkout = plan.project.at_home.top
    project = _project(checkout, env)
    top = plan.project.top_of(root)
    local = [] if (top / LOCAL).exists() else read_settings(top, checkout / LOCAL)

    settings: Json = {}
    if off := [*project.disabled_mcp_servers, *project.disabled_mcpjson_servers]:
        settings["deniedMcpServers"] = [{"serverName": name} for name in off]
    for file in local:
        settings = merged(settings, {"permissions": {"deny": list(file.refusals())}})
    if plan.routine.sandbox:
        return Inherited(settings)

    cwd = root / plan.routine.cwd
    trusted = read_settings(cwd, cwd / SHARED) if project.has_trust_dialog_accepted else []
    for file in (*trusted, *local):
        allowed = {"allow": list(file.anchored("allow"))}
        allowed["additionalDirectories"] = file.rules("additionalDirectories")
        settings = merged(settings, {"permissions": allowed})
    for file in local:
        others = {key: value for key, value in file.content.items() if key != "permissions"}
        settings = merged(others, settings)
    return Inherited(settings, project.mcp_servers)


def _project(checkout: Path, env: Environment) -> _Project:
    file = Path(env.get("CLAUDE_CONFIG_DIR") or home_in(env)) / ".claude.json"
    with suppress(OSError, DecodeError, KeyError):
        return json.decode(file.read_bytes(), type=_State).projects[str(checkout)]
    return _Project()
