"""Claude Code, through `claude -p --output-format stream-json`."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from routines_runner.engines.base import (
    Engine,
    Entry,
    Environment,
    Event,
    EventReader,
    Failure,
    Invocation,
    Kind,
    Reader,
    describe_call,
    describe_exit,
    probe,
)
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.runs import Reason

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_WRITING_TOOLS = ("Write", "Edit", "NotebookEdit")
# These would hold the process open after its answer, or take it out of its directory.
_ATTENDED_TOOLS = (
    *("ScheduleWakeup", "Monitor", "Workflow", "EnterWorktree", "ExitWorktree"),
    *("SendMessage", "ListAgents"),
)
_UNATTENDED = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",
    "CLAUDE_CODE_MAX_RETRIES": "4",  # its own 10 take three minutes to report a bad key
}
_CAPS = {"max_turns": "max_turns", "budget_exhausted": "budget"}
_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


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
    # Left by a Claude Code session that started us; the watchdog would sleep through a limit.
    unwanted_variables = (
        *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_SESSION_ID"),
        *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_RETRY_WATCHDOG"),
    )
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "run `claude auth login` or `routines secret set ANTHROPIC_API_KEY`"

    def invocation(self, plan: RunPlan, root: Path) -> Invocation:
        routine = plan.routine
        mode, allowed, disallowed = _permissions(routine.permissions)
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
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        # Joined by `=`, a value that starts with a dash cannot pass for a flag.
        arguments += [f"{flag}={value}" for flag, value in options.items() if value]
        arguments += [f"--mcp-config={file}" for file in _mcp_files(plan, root)]
        return Invocation(arguments, _UNATTENDED)

    def reader(self, plan: RunPlan, root: Path) -> Reader:
        servers: set[str] = set()
        for file in _mcp_files(plan, root):
            with suppress(OSError, msgspec.DecodeError):  # the CLI reports these itself
                text = file.read_text(encoding="utf-8-sig", errors="replace")
                servers.update(msgspec.json.decode(text, type=Event).get("mcpServers", ()))
        return ClaudeReader(servers, plan.session_cost)

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        if routine.effort not in (None, *_EFFORTS):
            yield "effort", f"'{routine.effort}' is not an effort; use one of {', '.join(_EFFORTS)}"

    def login(self, executable: str, env: Environment) -> str | None:
        answer = probe([executable, "auth", "status"], env)
        if answer is None or answer.returncode != 0:
            return None
        if env.get("ANTHROPIC_API_KEY"):  # it wins over a subscription
            return "the API key in ANTHROPIC_API_KEY"
        return "your Claude API key" if '"api_key"' in answer.stdout else "your Claude account"


def _permissions(level: Permissions) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The permission mode, the tools to approve and the tools to remove."""
    if level is Permissions.READ_ONLY:
        return "dontAsk", (), (*_ATTENDED_TOOLS, *_WRITING_TOOLS)
    if level is Permissions.EDIT:
        return "acceptEdits", (), _ATTENDED_TOOLS
    if os.geteuid() == 0:  # the CLI refuses to bypass permissions as root
        return "acceptEdits", ("Bash", *_WRITING_TOOLS, "WebFetch", "WebSearch"), _ATTENDED_TOOLS
    return "bypassPermissions", (), _ATTENDED_TOOLS


def _mcp_files(plan: RunPlan, root: Path) -> list[Path]:
    """A worktree lacks ignored files, so those are read from the checkout."""
    files = (Path(name).expanduser() for name in plan.routine.mcp_config)
    return [root / f if (root / f).exists() else plan.project.root / f for f in files]


class ClaudeReader(EventReader):
    def __init__(self, required_servers: set[str], session_cost: float) -> None:
        super().__init__()
        self._required_servers = required_servers
        self._session_cost = session_cost
        self._started = False
        self._result: Event | None = None
        self._api_error: str | None = None
        self._resets_at: datetime | None = None

    def handle(self, event: Event) -> Iterator[Entry]:
        self._started = True
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                yield self._init(event)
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
        if result is None:
            message = f"Claude Code {describe_exit(exit_code, stderr)}"
            # With nothing printed, it refused its flags or files.
            return Failure(Reason.ERROR, message, permanent=not self._started and exit_code == 1)
        if not result.get("is_error"):
            crashed = Failure(Reason.ERROR, f"Claude Code {describe_exit(exit_code, stderr)}")
            return crashed if exit_code else None
        if key := _CAPS.get(result.get("terminal_reason", "")):
            return Failure(Reason.CAP, f"It reached its `{key}`; raise that or narrow the task.")
        message = result.get("result") or "; ".join(result.get("errors", ())) or "It failed."
        if result.get("api_error") == "usage_limit_reached" or self._resets_at:
            return Failure(Reason.USAGE_LIMIT, message, resets_at=self._resets_at)
        if self._api_error in ("authentication_failed", "billing_error"):
            return Failure(Reason.AUTH, message)
        transient = self._api_error in ("rate_limit", "server_error")
        return Failure(Reason.ERROR, message, permanent=not transient)

    def _init(self, event: Event) -> Entry:
        self.record(session_id=event["session_id"], model=event.get("model"))
        for server in event.get("mcp_servers", ()):
            broken = server["status"] in ("failed", "needs-auth")
            if broken and server["name"] in self._required_servers:
                self.fatal = Failure(
                    Reason.SETUP,
                    f"The MCP server '{server['name']}' did not start ({server['status']}); "
                    "check its entry in `mcp_config`.",
                )
        return Kind.NOTE, f"Model {self.usage.model}, session {self.usage.session_id}."

    def _take_result(self, result: Event) -> None:
        self._result, self.finished = result, True
        self.answer = "" if result.get("is_error") else result.get("result") or ""
        self.denied += map(_rule_for, result.get("permission_denials", ()))
        # Cost and tokens are running totals, while turns are counted for each result.
        cost, models = result.get("total_cost_usd"), result.get("modelUsage", {}).values()
        self.record(
            cost_usd=None if cost is None else max(cost - self._session_cost, 0),
            tokens=sum(model.get(field, 0) for model in models for field in _TOKEN_FIELDS),
            turns=self.usage.turns + result.get("num_turns", 0),
        )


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


def _rule_for(denial: Event) -> str:
    tool: str = denial["tool_name"]
    words = denial.get("tool_input", {}).get("command", "").split()
    if tool != "Bash" or not words:
        return tool
    has_subcommand = len(words) > 1 and words[1].isalpha()
    return f"Bash({' '.join(words[: 1 + has_subcommand])} *)"
