"""Claude Code, through `claude -p --output-format stream-json`."""

import hashlib
import json
import os
import socket
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from routines_runner.engines.base import (
    AGENT_KEYS,
    Engine,
    Environment,
    Invocation,
    Probe,
    flags,
    probe,
)
from routines_runner.engines.claude_account import (
    account_settings,
    built_in_tools,
    names_a_connector,
)
from routines_runner.engines.claude_checkout import from_checkout
from routines_runner.engines.claude_reader import ClaudeReader
from routines_runner.engines.claude_rules import rules_allowing, rules_guarding
from routines_runner.engines.claude_session import ClaudeSession
from routines_runner.engines.claude_settings import (
    LOCAL,
    SHARED,
    Json,
    config_folder,
    merged,
    runs_no_hooks,
    settings_for,
)
from routines_runner.engines.reader import Reader
from routines_runner.engines.shell import allowed_commands
from routines_runner.errors import UsageError
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.system import paths
from routines_runner.system.paths import expanded

HOW_TO_GIVE_A_TOKEN = (
    "run `claude setup-token`, and give the token to `routines secret set CLAUDE_CODE_OAUTH_TOKEN`"
)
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
_READING_COMMANDS = (
    "You may run commands that only read, such as `git log`. Keep each one plain, as a loop, a "
    "heredoc or `$(...)` may be denied."
)


class Claude(Engine):
    name = "claude"
    keys = AGENT_KEYS.union(
        ("effort", "agent", "allowed_tools", "disallowed_tools", "mcp_config", "max_turns")
    )
    keeps_budget = True
    starter_model = "sonnet"
    login_variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_*"),
        *("AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
        *("CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_CLIENT_*"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    )
    key_variables = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    # The retry watchdog would sleep until a usage limit resets.
    unwanted_variables = (
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_SESSION_ID"),
        *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_RETRY_WATCHDOG"),
    )
    project_settings = (LOCAL, SHARED)
    shell_variable = "CLAUDECODE"
    guarded_variables = ("CLAUDE_CONFIG_DIR",)
    about_the_shell = "Most shell commands need `allowed_tools` or `permissions: full`."
    abilities: ClassVar = {
        Permissions.READ_ONLY: f"You may read files, but not change them. {_READING_COMMANDS}",
        Permissions.EDIT: (
            "You may read and edit files in your working directory, except under .git and "
            f".claude. {_READING_COMMANDS}"
        ),
    }
    tested_with = "2.1.358"  # its releases differ only in the third number
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "run `claude auth login` or `routines secret set ANTHROPIC_API_KEY`"

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        env = env or {}
        routine = plan.routine
        level = _level(routine.permissions, _mcp_servers(plan, root))
        _check_connectors(plan, root, env)
        commands = allowed_commands(routine)
        settings, managed = settings_for(plan, root, env, rules_allowing(commands))
        settings = merged(settings, account_settings(routine, config_folder(env)))
        removed = [*level.removed, *rules_guarding(commands), *routine.disallowed_tools]
        options = {
            "--resume": plan.resume_session,
            "--session-id": None if plan.resume_session else uuid.uuid4(),
            "--permission-mode": level.mode,
            "--tools": ",".join(built_in_tools(routine)),
            "--allowedTools": ",".join([*level.approved, *routine.allowed_tools]),
            "--disallowedTools": ",".join(removed),
            "--model": routine.model,
            "--effort": routine.effort,
            "--agent": routine.agent,
            "--max-turns": plan.turns_left,
            "--max-budget-usd": f"{plan.budget_left:.6g}" if plan.budget_left else None,
            "--managed-settings": json.dumps(managed) if managed else None,
        }
        arguments = ["-p", "--output-format", "stream-json", "--verbose", *flags(options)]
        settings_arguments, files = _settings_arguments(plan, root, env, settings)
        arguments += settings_arguments
        arguments += [f"--mcp-config={file}" for file in _mcp_files(plan, root)]
        retries = env.get(_RETRIES, "4")  # its own 10 take minutes to report a bad key
        return Invocation(arguments, _UNATTENDED | {_RETRIES: retries}, files)

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        session = ClaudeSession(config_folder(env) / "projects")
        servers = _mcp_servers(plan, root)
        mode = _level(plan.routine.permissions, servers).mode
        reader = ClaudeReader(self, plan, root, servers, mode, session)
        key = next(filter(env.get, self.key_variables), None)
        if key and names_a_connector(plan.routine):
            reader.warnings.append(f"it has no connectors, as it logs in with {key}")
        return reader

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        yield from super().objections(routine)
        for rule in routine.allowed_tools:
            tool = rule.partition("(")[0]
            if tool in _WRITING_TOOLS and routine.permissions is Permissions.READ_ONLY:
                yield "allowed_tools", f"`read-only` removes {tool}; write `permissions: edit`"
            elif tool in _ATTENDED_TOOLS:
                yield "allowed_tools", f"an unattended run cannot use {tool}; remove it"
        if routine.effort not in (None, *_EFFORTS):
            yield "effort", f"'{routine.effort}' is not an effort; use one of {', '.join(_EFFORTS)}"

    def login(self, executable: str, env: Environment, ask: Probe = probe) -> str | None:
        # Online it would renew a due token, and exit without waiting for the new one.
        with _offline() as variables:
            settings = json.dumps({"env": variables})  # which wins over the owner's own
            argv = [executable, f"--settings={settings}", "auth", "status"]
            answer = ask(argv, {**env, **variables})
        if answer is None or answer.returncode != 0:
            return None
        for provider, cloud in _CLOUDS.items():
            if f'"{provider}"' in answer.stdout:
                return f"your {cloud} account"
        if '"third_party"' in answer.stdout:
            return "your cloud provider"
        if env.get("ANTHROPIC_AUTH_TOKEN"):
            return "the token in ANTHROPIC_AUTH_TOKEN"
        if env.get("ANTHROPIC_API_KEY"):  # it wins over a subscription
            return "the API key in ANTHROPIC_API_KEY"
        if '"api_key"' in answer.stdout:
            return "your Claude API key"
        return "your Claude account"

    def how_to_replace_token(self, env: Environment) -> str | None:
        if env.get("ANTHROPIC_AUTH_TOKEN"):
            return "give a new token to `routines secret set ANTHROPIC_AUTH_TOKEN`"
        if env.get("CLAUDE_CODE_OAUTH_TOKEN") and not env.get("ANTHROPIC_API_KEY"):
            return HOW_TO_GIVE_A_TOKEN
        return None

    def keeps_login_in_keychain(self, env: Environment) -> bool:
        service = "Claude Code-credentials"
        if folder := env.get("CLAUDE_CONFIG_DIR"):
            composed = unicodedata.normalize("NFC", folder)
            service += f"-{hashlib.sha256(os.fsencode(composed)).hexdigest()[:8]}"
        # This asks only whether the entry is there, which needs nobody's leave.
        answer = probe(["security", "find-generic-password", "-s", service], os.environ)
        return answer is not None and service in answer.stdout


@contextmanager
def _offline() -> Iterator[dict[str, str]]:
    """Yield variables that send every request to a proxy which takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}


def _check_connectors(plan: RunPlan, root: Path, env: Environment) -> None:
    """Raise if the run would get every connector, as the hook that keeps it to its own is off."""
    routine = plan.routine
    if routine.permissions is Permissions.READ_ONLY:  # only its own rules allow anything
        return
    if names_a_connector(routine) and runs_no_hooks(plan, root, env):
        raise UsageError(
            "with `disableAllHooks` in Claude Code's settings, a run could use connectors that "
            "it does not name; remove that setting, or write `permissions: read-only`"
        )


def _settings_arguments(
    plan: RunPlan, root: Path, env: Environment, settings: Json
) -> tuple[list[str], dict[Path, str]]:
    """Return the arguments that give it the settings, and the files that they name.

    What comes from the checkout goes in files, since it may hold tokens that `ps` would show.
    """
    inherited = from_checkout(plan, root, env)
    folder = paths.state_dir() / "policies"
    arguments = []
    files = {}
    if inherited.settings:
        file = folder / f"{plan.run.id}-settings.json"
        files[file] = json.dumps(merged(inherited.settings, settings))
        arguments.append(f"--settings={file}")
    else:
        arguments.append(f"--settings={json.dumps(settings)}")
    if inherited.mcp_servers:
        file = folder / f"{plan.run.id}-servers.json"
        files[file] = json.dumps({"mcpServers": inherited.mcp_servers})
        arguments.append(f"--mcp-config={file}")
    return arguments, files


class _Level(Struct, frozen=True):
    """What a level of `permissions` comes to in Claude Code."""

    mode: str
    approved: tuple[str, ...] = ()
    removed: tuple[str, ...] = _ATTENDED_TOOLS


def _level(permissions: Permissions, servers: list[str]) -> _Level:
    if permissions is Permissions.READ_ONLY:
        return _Level("dontAsk", removed=(*_ATTENDED_TOOLS, *_WRITING_TOOLS))
    if permissions is Permissions.EDIT:
        return _Level("acceptEdits")
    if os.geteuid() == 0:  # the CLI refuses to bypass permissions as root
        mcp_tools = [f"mcp__{server}" for server in servers]
        return _Level("acceptEdits", approved=(*_EVERY_TOOL, *mcp_tools))
    return _Level("bypassPermissions")


def _mcp_files(plan: RunPlan, root: Path) -> list[Path]:
    """Return the files that `mcp_config` names."""
    files = []
    for name in plan.routine.mcp_config:
        file = root / expanded(name)
        if not file.exists():  # a worktree lacks ignored files, which the checkout has
            file = plan.project.root / expanded(name)
        files.append(file)
    return files


def _mcp_servers(plan: RunPlan, root: Path) -> list[str]:
    """Return the names of the servers in the files that `mcp_config` names."""
    servers: list[str] = []
    for file in _mcp_files(plan, root):
        with suppress(OSError, ValueError, LookupError, TypeError):  # the CLI reports these
            servers += json.loads(file.read_bytes())["mcpServers"]
    return servers
