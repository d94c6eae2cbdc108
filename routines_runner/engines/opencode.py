"""opencode, through `opencode run --format json`."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from routines_runner.engines.base import AGENT_KEYS, Engine, Environment, Invocation, flags, probe
from routines_runner.engines.claude_reader import limited_model
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Kind,
    Reader,
    tool_call,
)
from routines_runner.engines.shell import verify_commands
from routines_runner.errors import UsageError
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, RunPlan
from routines_runner.models.routine import Permissions, Routine

# Denials only, so that the user's own still hold. A subagent (`task`) has rules of its own, and
# `*_*` stands for every MCP tool and for `external_directory`.
_NEED_FULL = ("bash", "webfetch", "task", "*_*")
_DENIED = {
    Permissions.READ_ONLY: (*_NEED_FULL, "edit"),
    Permissions.EDIT: _NEED_FULL,
    Permissions.FULL: (),
}
_EDITING_TOOLS = ("edit", "write", "apply_patch")
_REFUSALS = ("The user has specified a rule", "The user rejected permission")
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_LIMIT = re.compile(r"usage.?limit|quota", re.I)
_MOST_EMPTY_STEPS = 3
_UNIFIED = "anthropic-ratelimit-unified"


class Opencode(Engine):
    name = "opencode"
    keys = AGENT_KEYS
    knows_prices = True
    login_variables = (
        *("OPENCODE_API_KEY", "OPENCODE_CONFIG*", "OPENCODE_DISABLE_*", "ANTHROPIC_API_KEY"),
        *("OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    )
    unwanted_variables = ("OPENCODE_PID",)
    shell_variable = "OPENCODE_PID"
    guarded_variables = ("OPENCODE_PERMISSION", "OPENCODE_CONFIG*", "XDG_CONFIG_HOME")
    sessions_move = False  # it would go on working in the folder where it began
    tested_with = "1.19"
    how_to_install = "npm install -g opencode-ai"
    how_to_log_in = (
        "run `opencode auth login`, or store a key: `routines secret set ANTHROPIC_API_KEY`"
    )

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        # An agent's rules come last and win, and no other setting can know this one's name.
        routine, agent = plan.routine, f"routine-{plan.run.id}"
        options = {
            "--format": "json",
            "--log-level": "ERROR",
            "--dir": root / routine.cwd,
            "--title": routine.name,  # or it pays a model to think of one
            "--agent": agent,
            "--model": routine.model,
            "--session": plan.resume_session,
        }
        arguments = ["run", "--print-logs", *flags(options)]
        if routine.permissions is not Permissions.READ_ONLY:
            arguments.append("--auto")  # approves what the user's rules would ask about
        rules: dict[str, object] = dict.fromkeys(_DENIED[routine.permissions], "deny")
        if rules and (commands := verify_commands(routine.verify)):
            rules["bash"] = {"*": "deny"} | dict.fromkeys(commands, "allow")
        if plan.has_budget:
            rules["task"] = "deny"  # it does not report what a subagent spends
        config = _with_agent((env or {}).get(_CONFIG), agent, rules)
        return Invocation(arguments, {_CONFIG: config})

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        return OpencodeReader(self, plan)

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        yield from super().objections(routine)
        if routine.model and "/" not in routine.model:
            yield "model", "opencode needs provider/model; use a name from `opencode models`"

    def login(self, executable: str, env: Environment) -> str | None:
        answer = probe([executable, "models"], env)  # those of every provider that it can use
        providers = set(re.findall(r"^([\w.-]+)/", answer.stdout, re.M)) if answer else set()
        if others := sorted(providers - {"opencode"}):
            return f"opencode's login for {' or '.join(others)}"
        return "opencode's own service (free models, unless you log in)" if providers else None

    def resume_arguments(self, session_id: str) -> list[str]:
        return ["--session", session_id]


def _with_agent(inherited: str | None, name: str, rules: dict[str, object]) -> str:
    try:
        config = json.loads(inherited or "{}")
        config.setdefault("agent", {})[name] = {"mode": "primary", "permission": rules}
        config.setdefault("experimental", {})["continue_loop_on_deny"] = True
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{_CONFIG} is not a plain JSON object; correct or unset it") from error
    # Its undo would keep a copy of every worktree for good.
    return json.dumps(config | {"snapshot": False})


class OpencodeReader(EventReader):
    _error: Event | None = None
    _unknown_model = False
    _empty_steps = 0

    def handle(self, event: Event) -> Iterator[Entry]:
        if self.usage.session_id is None:
            yield self.begin(event["sessionID"], self.plan.routine.model)
        part = event.get("part", {})
        match event["type"]:
            case "step_start":
                self.finished, self.answer, self._error = False, "", None
            case "text":
                self.answer = f"{self.answer}\n{part['text']}".lstrip("\n")
                yield Kind.TEXT, part["text"]
            case "tool_use":
                yield from self._tool(part["tool"], part["state"])
            case "step_finish":
                self._count(part)
                self._check_progress(part)
                self.finished = part["reason"] == "stop"
            case "error":
                self.answer, self._error = "", event["error"]

    def read_stderr(self, text: str) -> None:
        self._unknown_model |= "ProviderModelNotFoundError" in text
        self.session_gone |= not self._started and "Session not found" in text

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        if self._error is None:
            return self.exited(exit_code, stderr)
        if self._unknown_model:
            message = "opencode has no such model, or no login for its provider"
            return Failure(Reason.ERROR, f"{message}; see `opencode models`.", permanent=True)
        name, data = self._error.get("name"), self._error.get("data", {})
        message, status = data.get("message") or str(name), data.get("statusCode")
        body, headers = data.get("responseBody", ""), data.get("responseHeaders", {})
        if name == "ProviderAuthError":
            return self.login_failed(message)
        failure = self.request_failed(message, status, body)
        rejected = headers.get(f"{_UNIFIED}-status") == "rejected"
        reset = headers.get(f"{_UNIFIED}-reset", "") if rejected else ""
        if status == 429 and failure.reason is Reason.ERROR and (reset or _LIMIT.search(body)):
            resets_at = datetime.fromtimestamp(int(reset), UTC) if reset.isdecimal() else None
            model = limited_model(headers.get(f"{_UNIFIED}-representative-claim", ""))
            return Failure(Reason.USAGE_LIMIT, message, resets_at=resets_at, limited_model=model)
        return failure

    def _check_progress(self, step: Event) -> None:
        """Given a web page in place of a model's answer, it would ask again for ever."""
        is_empty = step["reason"] == "unknown" and not (step["tokens"]["output"] or self.answer)
        self._empty_steps = self._empty_steps + 1 if is_empty else 0
        if self._empty_steps >= _MOST_EMPTY_STEPS:
            message = "Its requests get empty answers, as from a proxy or a network's sign-in page."
            self.fatal = Failure(Reason.ERROR, message)

    def _tool(self, tool: str, state: Event) -> Iterator[Entry]:
        arguments, error = state.get("input", {}), state.get("error")
        level = self.plan.routine.permissions
        if tool == "invalid":  # what a call to a tool that was withheld turns into
            tool, error, arguments = arguments["tool"].lower(), arguments["error"], {}
            if tool in _EDITING_TOOLS and level is Permissions.READ_ONLY:
                self.needs(Permissions.EDIT, tool)
            elif tool in _DENIED[level]:
                self.needs(Permissions.FULL, tool)
        elif error and error.startswith(_REFUSALS):
            error = "it was denied"  # in place of a list of all the rules
            if level is Permissions.FULL:
                self.remedies.append(f"a rule in opencode's config denies {tool}")
            else:
                self.needs(Permissions.FULL, f"that use of {tool}")
        yield tool_call(tool, arguments)
        yield Kind.RESULT, f"error: {error}" if error else state.get("output", "")

    def _count(self, step: Event) -> None:
        counts, cache = step["tokens"], step["tokens"]["cache"]
        response = Response(
            self.usage.model or "",
            counts["input"] + cache["read"] + cache["write"],
            counts["output"] + counts["reasoning"],
            cache["read"],
            cache["write"],
        )
        self.count(step["id"], response, step["cost"])  # 0 for a model that it has no price for
