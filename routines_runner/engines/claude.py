"""Claude Code, through `claude -p --output-format stream-json`."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from routines_runner.engines.base import (
    AGENT_KEYS,
    Engine,
    Environment,
    Invocation,
    flags,
    home_in,
    probe,
)
from routines_runner.engines.claude_checkout import from_checkout
from routines_runner.engines.claude_reader import ClaudeReader
from routines_runner.engines.claude_rules import exact_rule
from routines_runner.engines.claude_session import ClaudeSession
from routines_runner.engines.claude_settings import Json, merged, own_settings
from routines_runner.engines.reader import Reader
from routines_runner.engines.shell import verify_commands
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.system import paths
from routines_runner.system.paths import expanded

_CLOUDS = {
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_WRITING_TOOLS = ("Write", "Edit", "NotebookEdit")
# These would hold the process open after its answer, or take it out of its directory.
_ATTENDED_TOOLS = (
    *("ScheduleWakeup", "Monitor", "Workflow", "EnterWorktree", "ExitWorktree"),
    *("SendMessage", "ListAgents"),
)
_EVERY_TOOL = ("Bash", "Read", *_WRITING_TOOLS, "WebFetch", "WebSearch", "Skill")
_UNATTENDED = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "CLAUDE_CODE_DISABLE_CRON": "1"}
_RETRIES = "CLAUDE_CODE_MAX_RETRIES"


class Claude(Engine):
    name = "claude"
    keys = AGENT_KEYS.union(
        ("effort", "agent", "allowed_tools", "disallowed_tools", "mcp_config", "max_turns")
    )
    keeps_budget = True
    login_variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_*"),
        *("AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
        *("CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_CLIENT_*"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    )
    # The watchdog would sleep through a limit.
    unwanted_variables = (
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_SESSION_ID"),
        *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_RETRY_WATCHDOG"),
    )
    shell_variable = "CLAUDECODE"
    guarded_variables = ("CLAUDE_CONFIG_DIR",)
    about_the_shell = "Most shell commands need `allowed_tools` or `permissions: full`."
    abilities: ClassVar = {
        Permissions.READ_ONLY: (
            "You may read files and run commands that only read, such as `git log`. "
            "You cannot change files."
        ),
        Permissions.EDIT: (
            "You may read and edit files in your working directory, except under .git and "
            ".claude, and run commands that only read, such as `git log`."
        ),
    }
    tested_with = "2.1"
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "run `claude auth login` or `routines secret set ANTHROPIC_API_KEY`"

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        routine = plan.routine
        mode, allowed, disallowed = _permissions(routine.permissions, _mcp_servers(plan, root))
        verify_rules = list(map(exact_rule, verify_commands(routine.verify)))
        settings, managed = own_settings(plan, root, env or {}, verify_rules)
        options = {
            "--resume": plan.resume_session,
            "--session-id": None if plan.resume_session else uuid.uuid4(),
            "--permission-mode": mode,
            "--allowedTools": ",".join([*allowed, *routine.allowed_tools]),
            "--disallowedTools": ",".join([*disallowed, *routine.disallowed_tools]),
            "--model": routine.model,
            "--effort": routine.effort,
            "--agent": routine.agent,
            "--max-turns": plan.turns_left,
            "--max-budget-usd": plan.budget_left and f"{plan.budget_left:.6g}",
            "--managed-settings": managed and json.dumps(managed),
        }
        arguments = ["-p", "--output-format", "stream-json", "--verbose", *flags(options)]
        passed, files = _passed_on(plan, root, env or {}, settings)
        arguments += passed
        arguments += [f"--mcp-config={file}" for file in _mcp_files(plan, root)]
        retries = (env or {}).get(_RETRIES, "4")  # its own 10 take minutes to report a bad key
        return Invocation(arguments, _UNATTENDED | {_RETRIES: retries}, files)

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        folder = Path(env.get("CLAUDE_CONFIG_DIR") or home_in(env) / ".claude")
        session = ClaudeSession(folder / "projects")
        return ClaudeReader(self, plan, root, _mcp_servers(plan, root), session)

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        yield from super().objections(routine)
        removed = _WRITING_TOOLS if routine.permissions is Permissions.READ_ONLY else ()
        for rule in routine.allowed_tools:
            if (tool := rule.partition("(")[0]) in removed:
                yield "allowed_tools", f"`read-only` removes {tool}; write `permissions: edit`"
            elif tool in _ATTENDED_TOOLS:
                yield "allowed_tools", f"an unattended run cannot use {tool}; remove it"
        if routine.effort not in (None, *_EFFORTS):
            yield "effort", f"'{routine.effort}' is not an effort; use one of {', '.join(_EFFORTS)}"

    def login(self, executable: str, env: Environment) -> str | None:
        answer = probe([executable, "auth", "status"], env)
        if answer is None or answer.returncode != 0:
            return None
        if cloud := next((c for c in _CLOUDS if f'"{c}"' in answer.stdout), None):
            return f"your {_CLOUDS[cloud]} account"
        if '"third_party"' in answer.stdout:
            return "your cloud provider"
        if env.get("ANTHROPIC_AUTH_TOKEN"):
            return "the token in ANTHROPIC_AUTH_TOKEN"
        if env.get("ANTHROPIC_API_KEY"):  # it wins over a subscription
            return "the API key in ANTHROPIC_API_KEY"
        return "your Claude API key" if '"api_key"' in answer.stdout else "your Claude account"


def _passed_on(
    plan: RunPlan, root: Path, env: Environment, settings: Json
) -> tuple[list[str], dict[Path, str]]:
    """Return the arguments that give it the settings, and the files that they name.

    What comes from the checkout may hold tokens, which `ps` must not show.
    """
    inherited = from_checkout(plan, root, env)
    folder = paths.state_dir() / "policies"
    arguments, files = [], {}
    if inherited.settings:
        file = folder / f"{plan.run.id}-settings.json"
        files[file] = json.dumps(merged(inherited.settings, settings))
        arguments.append(f"--settings={file}")
    elif settings:
        arguments.append(f"--settings={json.dumps(settings)}")
    if inherited.mcp_servers:
        file = folder / f"{plan.run.id}-servers.json"
        files[file] = json.dumps({"mcpServers": inherited.mcp_servers})
        arguments.append(f"--mcp-config={file}")
    return arguments, files


def _permissions(
    level: Permissions, servers: list[str]
) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The permission mode, the tools to approve and the tools to remove."""
    if level is Permissions.READ_ONLY:
        return "dontAsk", (), (*_ATTENDED_TOOLS, *_WRITING_TOOLS)
    if level is Permissions.EDIT:
        return "acceptEdits", (), _ATTENDED_TOOLS
    if os.geteuid() == 0:  # the CLI refuses to bypass permissions as root
        return "acceptEdits", (*_EVERY_TOOL, *(f"mcp__{s}" for s in servers)), _ATTENDED_TOOLS
    return "bypassPermissions", (), _ATTENDED_TOOLS


def _mcp_files(plan: RunPlan, root: Path) -> list[Path]:
    """A worktree lacks ignored files, so those are read from the checkout."""
    files = (expanded(name) for name in plan.routine.mcp_config)
    return [root / f if (root / f).exists() else plan.project.root / f for f in files]


def _mcp_servers(plan: RunPlan, root: Path) -> list[str]:
    servers: list[str] = []
    for file in _mcp_files(plan, root):
        with suppress(OSError, ValueError, LookupError, TypeError):  # the CLI reports these
            servers += json.loads(file.read_bytes())["mcpServers"]
    return servers
