"""opencode, through `opencode run --format json`."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from routines_runner.engines.base import Engine, Environment, Invocation, flags, probe
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Kind,
    Reader,
    describe_call,
    is_permanent,
)
from routines_runner.errors import UsageError
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.runs import Reason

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
_NO_CREDIT = re.compile(r"credit balance|insufficient.(quota|balance|credits)", re.I)
_UNIFIED = "anthropic-ratelimit-unified"


class Opencode(Engine):
    name = "opencode"
    keys = frozenset({"model", "permissions"})
    login_variables = (
        *("OPENCODE_API_KEY", "OPENCODE_CONFIG*", "OPENCODE_DISABLE_*", "ANTHROPIC_API_KEY"),
        *("OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    )
    unwanted_variables = ("OPENCODE_PID",)
    guarded_variables = ("OPENCODE_PERMISSION", "OPENCODE_CONFIG*", "XDG_CONFIG_HOME")
    how_to_install = "npm install -g opencode-ai"
    how_to_log_in = "run `opencode auth login`, or `routines secret set` with the provider's key"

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
            # A session goes on working in the directory where it began.
            "--session": None if plan.start else plan.resume_session,
        }
        arguments = ["run", "--print-logs", *flags(options)]
        if routine.permissions is not Permissions.READ_ONLY:
            arguments.append("--auto")  # approves what the user's rules would ask about
        rules = dict.fromkeys(_DENIED[routine.permissions], "deny")
        config = _with_agent((env or {}).get(_CONFIG), agent, rules)
        return Invocation(arguments, {_CONFIG: config})

    def reader(self, plan: RunPlan, root: Path) -> Reader:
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


def _with_agent(inherited: str | None, name: str, rules: dict[str, str]) -> str:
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
                self.finished = part["reason"] == "stop"
            case "error":
                self.answer, self._error = "", event["error"]

    def read_stderr(self, text: str) -> None:
        self._unknown_model |= "ProviderModelNotFoundError" in text

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        if self._error is None:
            return None if self.finished and not exit_code else self.crashed(exit_code, stderr)
        if self._unknown_model:
            message = "opencode has no such model, or no login for its provider"
            return Failure(Reason.ERROR, f"{message}; see `opencode models`.", permanent=True)
        name, data = self._error.get("name"), self._error.get("data", {})
        message, status = data.get("message") or str(name), data.get("statusCode")
        body, headers = data.get("responseBody", ""), data.get("responseHeaders", {})
        if _NO_CREDIT.search(body):
            return Failure(Reason.AUTH, message)
        if name == "ProviderAuthError" or status in (401, 403):
            return self.login_failed(message)
        rejected = headers.get(f"{_UNIFIED}-status") == "rejected"
        reset = headers.get(f"{_UNIFIED}-reset", "") if rejected else ""
        if status == 429 and (reset or _LIMIT.search(body)):
            resets_at = datetime.fromtimestamp(int(reset), UTC) if reset.isdecimal() else None
            return Failure(Reason.USAGE_LIMIT, message, resets_at=resets_at)
        return Failure(Reason.ERROR, message, permanent=is_permanent(status))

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
        yield describe_call(tool, arguments)
        yield Kind.RESULT, f"error: {error}" if error else state.get("output", "")

    def _count(self, step: Event) -> None:
        counts = step["tokens"]
        tokens = counts["input"] + counts["output"] + counts["reasoning"]
        cost = (self.usage.cost_usd or 0) + step["cost"]
        self.record(
            tokens=(self.usage.tokens or 0) + tokens + sum(counts["cache"].values()),
            cost_usd=cost or None,  # it says 0 for a model whose price it does not know
        )
