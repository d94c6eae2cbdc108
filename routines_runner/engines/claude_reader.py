"""Read the events of `claude -p --output-format stream-json`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec import convert
from msgspec.structs import replace

from routines_runner.engines.base import Engine, version_numbers
from routines_runner.engines.claude_account import NOT_NAMED, is_unnamed_connector
from routines_runner.engines.claude_rules import rules_for
from routines_runner.engines.claude_session import ClaudeSession, Tokens
from routines_runner.engines.claude_settings import WRONG_MODE
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Label,
    cap_reached,
    no_such_model,
    passing_outage,
    tool_call,
)
from routines_runner.engines.shell import redirects
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, RunPlan
from routines_runner.models.routine import Permissions
from routines_runner.system.text import one_line, script_on_one_line

_SKILL = re.compile(r"/([\w:-]+)(\s|$)")
_FAMILY = re.compile(r"opus|sonnet|haiku|fable")
_LIMIT_ON_FABLE = "seven_day_overage_included"
_FIRST_WITH_SESSION_TOTALS = (2, 1, 277)  # before it, a resumed session's cost began at zero
_SPENT_CREDITS = "it spent usage credits, which are paid for on top of the subscription"
_NO_BYPASS = (
    "Claude Code's settings forbid `permissions: full`, as by `disableBypassPermissionsMode`; "
    "remove that, or write `permissions: edit` with `allowed_tools`."
)
_GIT_IN_SETTINGS = re.compile(r"git (mv|rm|restore) .*\.claude.* has been denied")
_SERVER_FAULTS = {
    "failed": "did not start (failed)",
    "needs-auth": "did not start (needs-auth)",
    "invalid": "did not start (invalid)",
    "pending": "did not answer in time (`MCP_TIMEOUT` in `env` sets that, in milliseconds)",
}
_CAPS = {"max_turns": "max_turns", "budget_exhausted": "budget"}
_SESSION_TOKEN_FIELDS = (
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
)
_RESULT_TOKEN_FIELDS = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)


def limited_model(kind_of_limit: str) -> str | None:
    """Return the family of models that a limit of Anthropic's is on, if it is on only one."""
    if kind_of_limit == _LIMIT_ON_FABLE:
        return "fable"
    return _family_in(kind_of_limit)


def _family_in(name: str) -> str | None:
    found = _FAMILY.search(name)
    return found[0] if found else None


class ClaudeReader(EventReader):
    def __init__(
        self,
        engine: Engine,
        plan: RunPlan,
        root: Path,
        servers: list[str],
        mode: str,
        session: ClaudeSession,
    ) -> None:
        super().__init__(engine, plan)
        self.record(guess_prices=True)
        self._session = session
        self._root = root
        self._required_servers = servers
        self._mode = mode
        self._version: tuple[int, ...] = ()
        self._result: Event | None = None
        self._reported_tokens = 0
        self._api_error: str | None = None
        self._limit: Event = {}  # the subscription's, while it is in the way
        self._unnamed_calls: dict[str, str] = {}  # tools of connectors, by the ids of the calls
        self._remedy_by_call: dict[str, str] = {}

    def handle(self, event: Event) -> Iterator[Entry]:
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                if version := event.get("claude_code_version"):
                    self._version = version_numbers(version)
                    yield Label.NOTE, f"This is Claude Code {version}."
                self._check_mode(event.get("permissionMode"))
                self._check_servers(event.get("mcp_servers", ()))
                self._check_skill(event.get("slash_commands"))
                yield self.begin(event["session_id"], event.get("model"))
            case "system", "permission_denied":
                self._remedy_by_call[event["tool_use_id"]] = _remedy_for(event)
            case "system", "api_retry":
                cause = f"{event.get('error')}, status {event.get('error_status')}"
                yield Label.NOTE, f"The request failed ({cause}); the CLI tries again."
            case "system", "model_fallback":
                self.ran_on(event["fallback_model"], event.get("original_model"))
                yield Label.NOTE, f"Fell back to the model {event['fallback_model']}."
            case "assistant", _:
                self.finished = False
                self._api_error = event.get("error")
                blocks = event["message"]["content"]
                if not event.get("parent_tool_use_id"):
                    self.earlier_answers += [b["text"] for b in blocks if b["type"] == "text"]
                self._note_unnamed_calls(blocks)
                yield from _said(blocks)
                if "usage" in event["message"]:  # until the session's file has the whole count
                    self.count(event["message"]["id"], _response(event["message"]))
            case "user", _:
                yield from self._tool_results(event["message"]["content"])
            case "rate_limit_event", _:
                self._take_limit(event["rate_limit_info"])
            case "result", _:
                self._take_result(event)

    def read_session(self) -> None:
        if self.usage.session_id:
            for key, response in self._session.new_responses(self.usage.session_id):
                self.count(key, response)

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        result = self._result
        if result is None and "MCP config" in stderr:
            return Failure(Reason.SETUP, f"Correct `mcp_config`: {stderr}")
        if result is None and "unknown option" in stderr:
            return Failure(
                Reason.SETUP,
                f"This Claude Code is too old ({one_line(stderr)}); run `claude update`.",
            )
        if result is None:
            return self.crashed(exit_code, stderr)
        if result.get("is_error"):
            return self._error(result)
        if exit_code:
            return self.crashed(exit_code, stderr)
        # Turns alone would not tell, since a skill that runs in a subagent takes none.
        if self.usage.turns or self.usage.tokens or self.usage.cost_usd:
            return None
        return self._asked_no_model(result)

    def _asked_no_model(self, result: Event) -> Failure:
        if self.answer and result.get("local_command") in (None, "custom"):
            message = f"A skill or a hook stopped it before any model was asked: {self.answer}"
        else:
            message = "Claude Code took the prompt for a command of its own and asked no model"
            message += "; change its first word."
        self.answer = ""
        return Failure(Reason.ERROR, message, permanent=True)

    def _error(self, result: Event) -> Failure:
        if key := _CAPS.get(result.get("terminal_reason", "")):
            return cap_reached(key)
        message = result.get("result") or "; ".join(result.get("errors", ())) or "It failed."
        if failure := self._beyond_the_subscription(result.get("api_error"), message):
            return failure
        if result.get("stop_reason") == "refusal":
            return Failure(Reason.REFUSED, message, permanent=True)
        kinds = {self._api_error, result.get("api_error_type")}
        if kinds & {"billing_error", "oauth_org_not_allowed"}:
            return self.account_refused(message)
        if self._api_error == "model_not_found":
            return no_such_model(message)
        if status := result.get("api_error_status"):
            return self.request_failed(message, status)
        if self._api_error in ("authentication_failed", "cloud_credential_error"):
            return self.login_failed(message)
        intercepted = result.get("api_error") == "unexpected_response"  # as by a captive portal
        if intercepted or self._api_error in ("rate_limit", "server_error"):
            return Failure(Reason.ERROR, message, outage=passing_outage(message))
        return Failure(Reason.ERROR, message, permanent=True, was_refused=True)

    def _beyond_the_subscription(self, kind: str | None, message: str) -> Failure | None:
        """Return the failure of a request that the subscription does not cover, if it was one."""
        if kind == "long_context_credits_required":
            return no_such_model(message)
        if kind == "model_requires_usage_credits":
            model = self.usage.model or ""
            return replace(self.account_refused(message), limited_model=_family_in(model) or model)
        reset = self._limit.get("resetsAt")
        if kind == "usage_limit_reached" or (reset and self._api_error == "rate_limit"):
            return Failure(
                Reason.USAGE_LIMIT,
                message,
                resets_at=datetime.fromtimestamp(reset, UTC) if reset else None,
                limited_model=limited_model(self._limit.get("rateLimitType", "")),
            )
        return None

    def _take_limit(self, limit: Event) -> None:
        """Take in the state of a subscription. With credits, it goes on although `rejected`."""
        self.record(estimated=True)  # its cost is what an API key would have paid
        is_on_credits = limit.get("isUsingOverage") or limit.get("overageInUse")
        if is_on_credits and _SPENT_CREDITS not in self.warnings:
            self.warnings.append(_SPENT_CREDITS)
        is_in_the_way = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
        self._limit = limit if is_in_the_way else {}

    def _check_mode(self, mode: str | None) -> None:
        """Stop the run if it was refused `full`. The CLI would go on, and deny nearly all."""
        if self._mode == "bypassPermissions" and mode not in (None, self._mode):
            self._stop(Failure(Reason.SETUP, _NO_BYPASS))

    def _note_unnamed_calls(self, blocks: list[Event]) -> None:
        for block in blocks:
            if block["type"] != "tool_use":
                continue
            if is_unnamed_connector(self.plan.routine, block["name"]):
                self._unnamed_calls[block["id"]] = block["name"]

    def _check_call(self, call: str) -> None:
        """Stop the run if a call that the runner's hook should have refused has gone through."""
        if tool := self._unnamed_calls.get(call):
            message = (
                f"Claude Code ran {tool}, which `allowed_tools` does not name; its managed "
                "settings make it ignore the runner's hook, so write `permissions: read-only`."
            )
            self._stop(Failure(Reason.SETUP, message))

    def _check_servers(self, servers: list[Event]) -> None:
        """Stop the run if a server of `mcp_config` is not there. The CLI itself would go on."""
        statuses = {server["name"]: server["status"] for server in servers}
        for name in self._required_servers:
            status = statuses.get(name, "invalid")  # it drops an entry that it cannot read
            if fault := _SERVER_FAULTS.get(status):
                message = f"The MCP server '{name}' {fault}; check its entry in `mcp_config`."
                self.fatal = Failure(Reason.SETUP, message)

    def _check_skill(self, known: list[str] | None) -> None:
        """Warn if the prompt starts with an unknown skill. It may be a path such as /tmp."""
        found = _SKILL.match(self.plan.routine.body.strip())
        if not found or not known:
            return
        skill = found[1]
        without_plugin = [name.rpartition(":")[2] for name in known]
        if skill not in known and skill not in without_plugin:
            self.warnings.append(f"there is no skill /{skill}, so the model got that as text")

    def _take_result(self, result: Event) -> None:
        self.read_session()
        self._session.pass_over_earlier()
        self._result = result
        self.finished = True
        self.answer = ""
        if not result.get("is_error"):
            self.answer = result.get("result") or ""
        self.session_gone = "No conversation found with session ID" in str(result.get("errors"))
        self._take_usage(result)
        for denial in result.get("permission_denials", ()):
            self._take_denial(denial)

    def _take_usage(self, result: Event) -> None:
        """Replace the running count with the CLI's own.

        Its cost and `modelUsage` are the session's totals, while the rest covers one result.
        """
        cost = result.get("total_cost_usd")
        if cost is not None:
            cost = max(cost - self._cost_before(), 0)
        if self.plan.resume_session:  # the totals have earlier runs, so do without the subagents
            usage = result.get("usage", {})
            self._reported_tokens += sum(usage.get(field, 0) for field in _RESULT_TOKEN_FIELDS)
            tokens = self._reported_tokens
        else:
            models = result.get("modelUsage", {}).values()
            tokens = sum(model.get(field, 0) for model in models for field in _SESSION_TOKEN_FIELDS)
        turns = self.usage.turns + result.get("num_turns", 0)
        self._unpriced.clear()
        self.record(cost_usd=cost, unpriced=(), tokens=tokens, turns=turns)

    def _cost_before(self) -> float:
        """Return what the session's total started from.

        The CLI's own note comes first, since ours lacks a person's turns in `routines open`.
        """
        if () < self._version < _FIRST_WITH_SESSION_TOTALS:
            return 0
        if self.plan.resume_session and self._session.cost_before is not None:
            return self._session.cost_before
        return self.plan.session_cost

    def _take_denial(self, denial: Event) -> None:
        """Note what would have let a denied call through."""
        routine = self.plan.routine
        tool = denial["tool_name"]
        line = denial["tool_input"]["command"] if tool == "Bash" else ""
        if remedy := self._remedy_by_call.get(denial.get("tool_use_id", "")):
            self.remedies.append(remedy)
        elif redirects(line) and routine.permissions is Permissions.READ_ONLY:
            self.needs(Permissions.EDIT, "writing to a file")
        elif tool in routine.allowed_tools:
            self.remedies.append(f"Claude Code's settings deny {tool}")
        elif rules := rules_for(denial, routine.allowed_tools, str(self._root)):
            self.denied += rules
        else:
            call = f"`{script_on_one_line(line, 60)}`" if line else f"that use of {tool}"
            self.needs(Permissions.FULL, f"no narrow rule allows {call}, so it")

    def _tool_results(self, blocks: str | list[Event]) -> Iterator[Entry]:
        if isinstance(blocks, str):
            return
        for block in blocks:
            if block["type"] != "tool_result":
                continue
            text = _text_of(block.get("content", ""))
            if block.get("is_error"):
                self._note_hook_refusal(block, text)
                text = f"error: {text}"
            else:
                self._check_call(block["tool_use_id"])
            yield Label.RESULT, text

    def _note_hook_refusal(self, block: Event, error: str) -> None:
        if re.match(r"PreToolUse:\S+ hook", error) and NOT_NAMED not in error:
            remedy = WRONG_MODE if WRONG_MODE in error else "a hook of yours refused one"
            self._remedy_by_call[block["tool_use_id"]] = remedy


def _text_of(content: str | list[Event]) -> str:
    """Return a tool's result as text, where a part such as a picture is `[image]`."""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", f"[{part['type']}]") for part in content)


def _response(message: Event) -> Response:
    return convert(message["usage"], Tokens).of(message["model"])


def _remedy_for(denial: Event) -> str:
    """Return the remedy for a denial that `allowed_tools` cannot lift, and "" for any other."""
    message = denial.get("message", "")
    if denial.get("decision_reason_type") == "safetyCheck" or _GIT_IN_SETTINGS.search(message):
        what = "a protected path such as .claude/, or a command that cannot be checked,"
        return f"{what} needs `permissions: full`, and not as root"
    if message.endswith("has been denied."):
        tool = denial["tool_name"]
        return f"a rule in `disallowed_tools` or Claude Code's settings denies that use of {tool}"
    return ""


def _said(blocks: list[Event]) -> Iterator[Entry]:
    for block in blocks:
        if block["type"] == "text":
            yield Label.TEXT, block["text"]
        elif block["type"] == "tool_use":
            yield tool_call(block["name"], block["input"])
