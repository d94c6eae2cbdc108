"""Claude Code, through `claude -p --output-format stream-json`."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from routines_runner.engines.base import Engine, Environment, Invocation, flags, probe
from routines_runner.engines.claude_rules import rules_for
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Kind,
    Reader,
    describe_call,
)
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.runs import Reason
from routines_runner.system.paths import expanded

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
_CAPS = {"max_turns": "max_turns", "budget_exhausted": "budget"}
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_OWN_TOKEN_FIELDS = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)


class Claude(Engine):
    name = "claude"
    keys = frozenset(
        {"model", "effort", "agent", "permissions", "allowed_tools", "disallowed_tools"}
        | {"mcp_config", "max_turns", "budget", "daily_budget"}
    )
    login_variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_*"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    )
    # The watchdog would sleep through a limit.
    unwanted_variables = (
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_SESSION_ID"),
        *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_RETRY_WATCHDOG"),
    )
    guarded_variables = ("CLAUDE_CONFIG_DIR",)
    about_the_shell = "Most shell commands need `allowed_tools` or `permissions: full`."
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "run `claude auth login` or `routines secret set ANTHROPIC_API_KEY`"

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        routine = plan.routine
        mode, allowed, disallowed = _permissions(routine.permissions, _mcp_servers(plan, root))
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
        }
        arguments = ["-p", "--output-format", "stream-json", "--verbose", *flags(options)]
        arguments += [f"--mcp-config={file}" for file in _mcp_files(plan, root)]
        retries = (env or {}).get(_RETRIES, "4")  # its own 10 take minutes to report a bad key
        return Invocation(arguments, _UNATTENDED | {_RETRIES: retries})

    def reader(self, plan: RunPlan, root: Path) -> Reader:
        return ClaudeReader(self, plan, root)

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
        if env.get("ANTHROPIC_API_KEY"):  # it wins over a subscription
            return "the API key in ANTHROPIC_API_KEY"
        return "your Claude API key" if '"api_key"' in answer.stdout else "your Claude account"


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


class ClaudeReader(EventReader):
    def __init__(self, engine: Engine, plan: RunPlan, root: Path) -> None:
        super().__init__(engine, plan)
        self._root = root
        self._required_servers = _mcp_servers(plan, root)
        self._result: Event | None = None
        self._api_error: str | None = None
        self._resets_at: datetime | None = None
        self._remedies: dict[str, str] = {}  # by the id of the call

    def handle(self, event: Event) -> Iterator[Entry]:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._check_servers(event.get("mcp_servers", ()))
                yield self.begin(event["session_id"], event.get("model"))
            case "system", "permission_denied":
                self._remedies[event["tool_use_id"]] = _remedy_for(event)
            case "system", "api_retry":
                cause = f"{event.get('error')}, status {event.get('error_status')}"
                yield Kind.NOTE, f"The request failed ({cause}); the CLI tries again."
            case "system", "model_fallback":
                self.record(model=event["fallback_model"])
                yield Kind.NOTE, f"Fell back to the model {event['fallback_model']}."
            case "assistant", _:
                self.finished = False
                self._api_error = event.get("error")
                yield from _said(event["message"]["content"])
            case "user", _:
                yield from _tool_results(event["message"]["content"])
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                if limit.get("status") == "rejected" and limit.get("resetsAt"):
                    self._resets_at = datetime.fromtimestamp(limit["resetsAt"], UTC)
            case "result", _:
                self._take_result(event)

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        result = self._result
        if result is None and "MCP config" in stderr:
            return Failure(Reason.SETUP, f"Correct `mcp_config`: {stderr}")
        if result is None or (exit_code and not result.get("is_error")):
            return self.crashed(exit_code, stderr)
        if result.get("is_error"):
            return self._error(result)
        if not (self.usage.turns or self.answer):
            message = "Claude Code took the prompt for a command of its own and asked no model"
            return Failure(Reason.ERROR, f"{message}; change its first word.", permanent=True)
        return None

    def _error(self, result: Event) -> Failure:
        if key := _CAPS.get(result.get("terminal_reason", "")):
            return Failure(Reason.CAP, f"It reached its `{key}`; raise that or narrow the task.")
        message = result.get("result") or "; ".join(result.get("errors", ())) or "It failed."
        if result.get("api_error") == "usage_limit_reached" or self._resets_at:
            return Failure(Reason.USAGE_LIMIT, message, resets_at=self._resets_at)
        if self._api_error == "authentication_failed":
            return self.login_failed(message)
        if self._api_error == "billing_error":
            return Failure(Reason.AUTH, message)
        transient = self._api_error in ("rate_limit", "server_error")
        return Failure(Reason.ERROR, message, permanent=not transient)

    def _check_servers(self, servers: list[Event]) -> None:
        statuses = {server["name"]: server["status"] for server in servers}
        for name in self._required_servers:
            status = statuses.get(name, "invalid")  # it drops an entry that it cannot read
            if status in ("failed", "needs-auth", "invalid"):
                message = f"The MCP server '{name}' did not start ({status})"
                self.fatal = Failure(Reason.SETUP, f"{message}; check its entry in `mcp_config`.")

    def _take_result(self, result: Event) -> None:
        self._result, self.finished = result, True
        self.answer = "" if result.get("is_error") else result.get("result") or ""
        # Cost and `modelUsage` are the session's totals, while the rest covers one result.
        cost, models = result.get("total_cost_usd"), result.get("modelUsage", {}).values()
        tokens = sum(model.get(field, 0) for model in models for field in _TOKEN_FIELDS)
        if self.plan.resume_session:  # so do without the subagents' share
            own = (result.get("usage", {}).get(field, 0) for field in _OWN_TOKEN_FIELDS)
            tokens = (self.usage.tokens or 0) + sum(own)
        self.record(
            cost_usd=None if cost is None else max(cost - self.plan.session_cost, 0),
            tokens=tokens,
            turns=self.usage.turns + result.get("num_turns", 0),
        )
        for denial in result.get("permission_denials", ()):
            remedy = self._remedies.get(denial.get("tool_use_id"))
            rules = rules_for(denial, self.plan.routine.allowed_tools, str(self._root))
            if remedy or not rules:
                self.remedies.append(remedy or f"Claude Code's settings deny {denial['tool_name']}")
            else:
                self.denied += rules


def _remedy_for(denial: Event) -> str:
    """For the denials that `allowed_tools` cannot lift."""
    if denial.get("decision_reason_type") == "safetyCheck":
        return "a protected path such as .claude/ needs `permissions: full`, and not as root"
    if denial.get("message", "").endswith("has been denied."):
        tool = denial["tool_name"]
        return f"a rule in `disallowed_tools` or Claude Code's settings denies that use of {tool}"
    return ""


def _said(blocks: list[Event]) -> Iterator[Entry]:
    for block in blocks:
        if block["type"] == "text":
            yield Kind.TEXT, block["text"]
        elif block["type"] == "tool_use":
            yield describe_call(block["name"], block["input"])


def _tool_results(blocks: str | list[Event]) -> Iterator[Entry]:
    for block in () if isinstance(blocks, str) else blocks:
        if block["type"] == "tool_result":
            content = block.get("content", "")
            if not isinstance(content, str):
                content = "\n".join(part.get("text", f"[{part['type']}]") for part in content)
            yield Kind.RESULT, f"error: {content}" if block.get("is_error") else content
