"""opencode, through `opencode run --format json`."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from routines_runner.engines.base import (
    AGENT_KEYS,
    Engine,
    Environment,
    Invocation,
    Probe,
    flags,
    probe,
)
from routines_runner.engines.claude_reader import limited_model
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Label,
    Reader,
    no_such_model,
    tool_call,
)
from routines_runner.engines.shell import allowed_commands
from routines_runner.errors import UsageError
from routines_runner.models.choices import Outage
from routines_runner.models.holds import default_model, provider_of
from routines_runner.models.outcomes import HOLDING, Reason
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
_ASKING = re.compile(r" message=stream providerID=(\S+) modelID=(\S+) .* agent=routine-")
_CHATTER = re.compile(r"^timestamp=\S+ level=(INFO|WARN) .*\n?", re.M)
_MOST_EMPTY_STEPS = 3
_LIMIT_HEADER = "anthropic-ratelimit-unified"


class Opencode(Engine):
    name = "opencode"
    keys = AGENT_KEYS
    knows_prices = True
    login_variables = (
        *("OPENCODE_API_KEY", "OPENCODE_CONFIG*", "OPENCODE_DISABLE_*", "ANTHROPIC_API_KEY"),
        *("OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    )
    key_variables = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
    project_settings = ("opencode.json", "opencode.jsonc")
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
        routine = plan.routine
        # An agent's rules come last and win, and no other setting can know this one's name.
        agent = f"routine-{plan.run.id}"
        options = {
            "--format": "json",
            "--log-level": "ERROR" if routine.model else "INFO",  # which says what it picks
            "--dir": root / routine.cwd,
            "--title": routine.name,  # or it pays a model to think of one
            "--agent": agent,
            "--model": routine.model,
            "--session": plan.resume_session,
        }
        arguments = ["run", "--print-logs", *flags(options)]
        if routine.permissions is not Permissions.READ_ONLY:
            arguments.append("--auto")  # approves what the user's rules would ask about
        config = _with_agent((env or {}).get(_CONFIG), agent, _rules(plan))
        return Invocation(arguments, {_CONFIG: config})

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        return OpencodeReader(self, plan)

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        yield from super().objections(routine)
        if routine.model and "/" not in routine.model:
            yield "model", "opencode needs provider/model; use a name from `opencode models`"

    def login(self, executable: str, env: Environment, ask: Probe = probe) -> str | None:
        answer = ask([executable, "models"], env)  # those of every provider that it can use
        if answer is None:
            return None
        providers = set(re.findall(r"^([\w.-]+)/", answer.stdout, re.M))
        if others := sorted(providers - {"opencode"}):
            return f"opencode's login for {' or '.join(others)}"
        if providers:
            return "opencode's own service (free models, unless you log in)"
        return None

    def resume_arguments(self, session_id: str) -> list[str]:
        return ["--session", session_id]


def _rules(plan: RunPlan) -> dict[str, object]:
    """Return the permission rules of the run's agent, by tool."""
    level = plan.routine.permissions
    rules: dict[str, object] = dict.fromkeys(_DENIED[level], "deny")
    commands = allowed_commands(plan.routine)
    if commands and level is not Permissions.FULL:
        patterns = [*commands.exact, *(f"{start} *" for start in commands.with_arguments)]
        rules["bash"] = {"*": "deny"} | dict.fromkeys(patterns, "allow")
    if plan.has_budget:
        rules["task"] = "deny"  # it does not report what a subagent spends
    return rules


def _with_agent(inherited: str | None, name: str, rules: dict[str, object]) -> str:
    """Return the inherited config as JSON, with an agent of that name that has these rules."""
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

    def __init__(self, engine: Engine, plan: RunPlan) -> None:
        super().__init__(engine, plan)
        self._model = plan.routine.model
        self._uncounted: list[Event] = []  # steps that came before stderr had named their model

    def handle(self, event: Event) -> Iterator[Entry]:
        if self.usage.session_id is None:
            yield self.begin(event["sessionID"], self.plan.routine.model)
        part = event.get("part", {})
        match event["type"]:
            case "step_start":
                self.finished = False
                self.begin_answer()
                self._error = None
            case "text":
                self.answer = f"{self.answer}\n{part['text']}".lstrip("\n")
                yield Label.TEXT, part["text"]
            case "tool_use":
                yield from self._tool(part["tool"], part["state"])
            case "step_finish":
                if self._model or part["cost"]:
                    self._count(part)
                else:
                    self._uncounted.append(part)
                self._check_progress(part)
                self.finished = part["reason"] == "stop"
            case "error":
                self._error = event["error"]
                self.answer = ""

    def read_stderr(self, text: str) -> None:
        if "ProviderModelNotFoundError" in text:
            self._unknown_model = True
        if not self._started and "Session not found" in text:
            self.session_gone = True
        if asked := _ASKING.findall(text):
            self._model = "/".join(asked[-1])

    def worth_showing(self, stderr: str) -> str:
        return _CHATTER.sub("", stderr)

    def read_session(self) -> None:
        while self._uncounted:
            self._count(self._uncounted.pop(0))

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        failure = self._failure(exit_code, stderr)
        if failure is None or failure.reason not in HOLDING:
            return failure
        model = self.plan.routine.model
        if model is None:  # the hold must cover the runs that name none
            return replace(failure, limited_model=default_model(self.plan.run))
        # Each provider has an account of its own.
        return replace(failure, limited_model=failure.limited_model or provider_of(model))

    def _failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        if self._error is None:
            return self.exited(exit_code, stderr)
        if self._unknown_model:
            message = "opencode has no such model, or no login for its provider"
            return no_such_model(f"{message}; see `opencode models`.")
        name = self._error.get("name")
        data = self._error.get("data", {})
        message = data.get("message") or str(name)
        if name == "ProviderAuthError":
            return self.login_failed(message)
        status = data.get("statusCode")
        failure = self.request_failed(message, status, data.get("responseBody", ""))
        if status == 429 and failure.reason is Reason.ERROR:
            return _usage_limit(message, data) or failure
        return failure

    def _check_progress(self, step: Event) -> None:
        """Stop it after a few empty steps. Given a web page for an answer, it asks for ever."""
        if step["reason"] != "unknown" or step["tokens"]["output"] or self.answer:
            self._empty_steps = 0
            return
        self._empty_steps += 1
        if self._empty_steps >= _MOST_EMPTY_STEPS:
            message = "Its requests get empty answers, as from a proxy or a network's sign-in page."
            self.fatal = Failure(Reason.ERROR, message, outage=Outage.UNREACHABLE)

    def _tool(self, tool: str, state: Event) -> Iterator[Entry]:
        arguments = state.get("input", {})
        error = state.get("error")
        level = self.plan.routine.permissions
        if tool == "invalid":  # what a call to a tool that was withheld turns into
            tool = arguments["tool"].lower()
            error = arguments["error"]
            arguments = {}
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
        yield Label.RESULT, f"error: {error}" if error else state.get("output", "")

    def _count(self, step: Event) -> None:
        counts = step["tokens"]
        cache = counts["cache"]
        response = Response(
            self._model or "",
            counts["input"] + cache["read"] + cache["write"],
            counts["output"] + counts["reasoning"],
            cache["read"],
            cache["write"],
        )
        self.count(step["id"], response, step["cost"])  # 0 for a model that it has no price for


def _usage_limit(message: str, data: Event) -> Failure | None:
    """Return the usage limit that a 429 stands for, or None if it is only a rate limit."""
    headers = data.get("responseHeaders", {})
    reset = ""
    is_on_credits = headers.get(f"{_LIMIT_HEADER}-overage-status", "").startswith("allowed")
    if headers.get(f"{_LIMIT_HEADER}-status") == "rejected" and not is_on_credits:
        reset = headers.get(f"{_LIMIT_HEADER}-reset", "")
    if not reset and not _LIMIT.search(data.get("responseBody", "")):
        return None
    resets_at = datetime.fromtimestamp(int(reset), UTC) if reset.isdecimal() else None
    model = limited_model(headers.get(f"{_LIMIT_HEADER}-representative-claim", ""))
    return Failure(Reason.USAGE_LIMIT, message, resets_at=resets_at, limited_model=model)
