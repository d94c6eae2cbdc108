"""Turn an engine's output into log lines, an answer, usage and a failure."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.engines.prices import describe_unpriced, estimate, own_rate, priced
from routines_runner.engines.service_errors import in_words
from routines_runner.models.choices import Outage
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, RunPlan, Usage
from routines_runner.models.routine import Permissions
from routines_runner.models.tool_calls import ToolCall
from routines_runner.system.failure_lines import what_failed
from routines_runner.system.text import one_line

if TYPE_CHECKING:
    from routines_runner.engines.base import Engine

Event = dict[str, Any]

_ACCOUNT = re.compile(
    r"credit balance|insufficient.(quota|balance|credits)|out of (usage )?credits"
    r"|out of extra usage|API usage limits|spend(ing)?.(cap|limit)|upgrade to Plus"
    r"|billing.(error|hard.limit|not.active|account)|workspace credit limit"
    r"|organi[sz]ation has been disabled|disabled organi[sz]ation|account.deactivated",
    re.IGNORECASE,
)
_OVERLOAD = re.compile(r"overloaded|(at|no) capacity|high demand", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"\bmodel.{0,100}(not.(found|exist|supported|available)|deprecated|retired|decommissioned)"
    r"|access to (the |this )?model|(invalid|unknown|unsupported) model",
    re.IGNORECASE,
)
_WEB_PAGE = re.compile(r"<!doctype html|<html", re.IGNORECASE)
_PASSING_STATUSES = (407, 408, 409, 429, 499)  # the client errors that a retry may get past
_SHELL_TOOLS = ("Bash", "bash", "shell", "run_shell_command")
_EDITING_TOOLS = (
    *("Write", "Edit", "MultiEdit", "NotebookEdit"),  # Claude Code
    *("write", "edit"),  # opencode
    *("write_file", "replace"),  # Gemini CLI
)
READING_TOOLS = (  # which are known to write no file of the project's
    *("Read", "Glob", "Grep", "WebFetch", "WebSearch", "TodoWrite", "ToolSearch"),  # Claude Code
    *("read", "glob", "grep", "list", "webfetch", "websearch", "todowrite"),  # opencode
    *("read_file", "read_many_files", "list_directory", "grep_search", "web_fetch"),  # Gemini CLI
    "web_search",  # Codex
)
MODEL_PICKERS = ("auto", "best", "default", "opusplan")  # they leave the choice to the CLI


class Label(StrEnum):
    """What a line in the log is, as the word after its time says."""

    TEXT = "text"
    TOOL = "tool"
    RESULT = "result"
    STDOUT = "out"
    STDERR = "stderr"
    NOTE = "note"


Entry = tuple[Label, str] | ToolCall


class Failure(Struct, frozen=True):
    """Why an attempt failed, as its engine tells it."""

    reason: Reason
    message: str
    permanent: bool = False  # a retry would fail in the same way
    outage: Outage | None = None
    was_refused: bool = False  # for what the request held, which may be an earlier session
    login_error: str | None = None  # what the CLI said, if its login has failed
    resets_at: datetime | None = None
    limited_model: str | None = None  # the only model, family or provider that a hold is to be on
    cap: str | None = None  # the key whose limit was reached


def cap_reached(key: str) -> Failure:
    return Failure(Reason.CAP, f"It reached its `{key}`; raise that or narrow the task.", cap=key)


def failed_login(cause: str, fix: str) -> Failure:
    return Failure(Reason.AUTH, f"The login failed ({cause}); {fix}.", login_error=cause)


def no_such_model(message: str) -> Failure:
    return Failure(Reason.ERROR, message, permanent=True, outage=Outage.UNAVAILABLE)


class Reader(ABC):
    """Follows one attempt's standard output."""

    def __init__(self) -> None:
        self.answer = ""
        self.earlier_answers: list[str] = []  # what it said before, apart from its subagents
        self.left_running: list[str] = []  # commands that the CLI itself ends as it exits
        self.last_words = ""  # the latest text, which may have come before a tool call
        self.usage = Usage()
        self.denied: list[str] = []  # the `allowed_tools` rules that would have let calls through
        self.remedies: list[str] = []  # in words, for denials that no such rule would lift
        self.warnings: list[str] = []
        self.session_gone = False  # it could not find the session to resume, and did nothing
        self.is_answering = False  # it last spoke, and has called no tool since
        self.finished = False  # it has given its result, and should now exit
        self.fatal: Failure | None = None  # a reason to stop it now

    @abstractmethod
    def read(self, text: str) -> Iterator[Entry]:
        """Take in whole lines, and give their tool calls and what else the log should show."""

    def read_stderr(self, text: str) -> None:  # noqa: B027
        """Take in lines of stderr, for a CLI that says some things only there."""

    def worth_showing(self, stderr: str) -> str:
        """Return lines of stderr without those that only this reader has asked for."""
        return stderr

    def read_session(self) -> None:  # noqa: B027
        """Count the tokens that the CLI notes in a file. Called while it runs, and once after."""

    @abstractmethod
    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        """Return what went wrong, if anything.

        The exit code is None if the CLI lingered after its result, and was ended.
        """

    def begin_answer(self, text: str = "") -> None:
        """Set aside what it has said so far, as it has gone on."""
        if self.answer:
            self.earlier_answers.append(self.answer)
        self.answer = text

    def record(self, **usage: Any) -> None:
        """Set some fields of the usage."""
        self.usage = replace(self.usage, **usage)


class EventReader(Reader):
    """Reads a CLI that prints one JSON object a line."""

    def __init__(self, engine: "Engine", plan: RunPlan) -> None:
        super().__init__()
        self.engine = engine
        self.plan = plan
        self._started = False  # it has printed an event
        self._unpriced: dict[str, Response] = {}  # those with no cost from the CLI, by their ids

    def read(self, text: str) -> Iterator[Entry]:
        for line in filter(str.strip, text.split("\n")):
            try:
                # Unlike msgspec, this takes the half of a surrogate pair that cut text can end in.
                for entry in self.handle(json.loads(line)):
                    self._follow(entry)
                    yield entry
                self._started = True
            except (ValueError, LookupError, TypeError, AttributeError):
                yield Label.STDOUT, line  # a stray line, or a shape that a newer CLI has changed

    def _follow(self, entry: Entry) -> None:
        if isinstance(entry, ToolCall):
            self.is_answering = False
            return
        label, text = entry
        if label is Label.TEXT:
            earlier = self.last_words if self.is_answering else ""
            self.last_words = earlier + text.removesuffix("\n") + "\n"
        if label is not Label.NOTE:
            self.is_answering = label is Label.TEXT

    @abstractmethod
    def handle(self, event: Event) -> Iterator[Entry]:
        """Take in one event, and give what the log should show of it."""

    def begin(self, session_id: str, model: str | None) -> Entry:
        """Record the session and its model, and return the log's line about them."""
        self.record(session_id=session_id)
        if model:
            self.ran_on(model)
        return Label.NOTE, f"Session {session_id}, with {model or 'the default model'}."

    def ran_on(self, model: str, instead_of: str | None = None) -> None:
        """Record the model, with a warning if it is not the one that was wanted."""
        wanted = self.plan.routine.model
        if not wanted or wanted.startswith(MODEL_PICKERS):
            wanted = instead_of
        is_new = model != self.usage.model
        if is_new and wanted and not _is_a_name_for(wanted, model):
            self.warnings.append(f"it ran on {model}, not on {wanted}")
        self.record(model=model)

    def count(self, key: str, response: Response, cost: float | None = None) -> None:
        """Add a response to the usage, in place of a smaller count of it with the same key."""
        if not self.engine.keeps_budget:  # whose own figure would replace this one
            response = replace(response, rate=own_rate(response.model, self.plan.prices))
        earlier = self._unpriced.get(key, Response(""))
        if response.tokens < earlier.tokens:
            return
        self._unpriced.pop(key, None)
        if cost:
            self.record(cost_usd=(self.usage.cost_usd or 0) + cost)
        elif response.tokens:
            self._unpriced[key] = response
        self.record(
            tokens=(self.usage.tokens or 0) + response.tokens - earlier.tokens,
            unpriced=tuple(self._unpriced.values()),
        )
        if not self.engine.keeps_budget:
            self._check_budget(self._unpriced.get(key))

    def count_the_rest(self, totals: Sequence[Response]) -> None:
        """Add what the CLI's total for each model has beyond the responses that were seen."""
        seen = list(self._unpriced.values())
        if {response.model for response in seen} - {total.model for total in totals}:
            return  # it has another name for a model here, which would then count twice
        for total in totals:
            of_this_model = [response for response in seen if response.model == total.model]
            self.count(f"the rest of {total.model}", _rest_of(total, of_this_model))

    def _check_budget(self, latest: Response | None) -> None:
        """Stop the CLI once it has spent the budget, or spends what no budget can count."""
        left = self.plan.budget_left
        if left and (priced(self.usage).cost_usd or 0) >= left:
            self._stop(cap_reached("budget"))
        if self.plan.has_budget and latest and estimate(latest) is None:
            self._stop(Failure(Reason.UNPRICED, describe_unpriced(latest.model)))

    def _stop(self, failure: Failure) -> None:
        """Ask for the CLI to be stopped. The first reason stands."""
        if self.fatal is None:
            self.fatal = failure

    def needs(self, level: Permissions, tool: str) -> None:
        """Note a denial that only a higher level would lift."""
        keys = f"`permissions: {level}`"
        if level is Permissions.FULL and not self.plan.routine.sandbox:
            keys += ", best with `sandbox: true`"
        self.remedies.append(f"{tool} needs {keys}")

    def login_failed(self, message: str) -> Failure:
        return failed_login(message.strip().rstrip("."), self.engine.how_to_log_in)

    def account_refused(self, message: str) -> Failure:
        cause = message.strip().rstrip(".")
        fix = "check its credit, spending limit and status with the provider"
        return Failure(Reason.AUTH, f"The account was refused ({cause}); {fix}.")

    def request_failed(self, message: str, status: int | None, body: str = "") -> Failure:
        """Classify an error from the model's service, or from something on the way to it."""
        said = f"{message}\n{body}"
        message = in_words(message)
        if _was_intercepted(said, status):
            cause = one_line(re.sub(r"<[^>]*>", " ", message), 200)
            message = f"A proxy or a network's sign-in page answered: {cause}"
            return Failure(Reason.ERROR, message, outage=Outage.UNREACHABLE)
        if status == 402 or _ACCOUNT.search(said):
            return self.account_refused(message)
        if status in (400, 403, 404, 410) and _NO_MODEL.search(said):
            return no_such_model(message)
        if status in (401, 403):
            return self.login_failed(message)
        if _is_permanent(status):
            outage = Outage.UNAVAILABLE if status in (404, 410) else None
            return Failure(Reason.ERROR, message, permanent=True, outage=outage, was_refused=True)
        return Failure(Reason.ERROR, message, outage=passing_outage(said, status))

    def exited(self, exit_code: int | None, stderr: str) -> Failure | None:
        """Return the failure, if any, of a CLI that has ended without reporting an error."""
        if exit_code or not self.finished:
            return self.crashed(exit_code, stderr)
        if self.usage.tokens == 0 and not self.answer:
            message = f"`{self.engine.name}` asked no model; see whether a hook of its stopped it."
            return Failure(Reason.ERROR, message, permanent=True)
        return None

    def crashed(self, exit_code: int | None, stderr: str) -> Failure:
        """Return the failure of a CLI that has ended before its result, or with an error code."""
        # With no event printed, it refused its flags or files, and would do so again.
        refused = not self._started and (exit_code or 0) > 0
        how = describe_exit(exit_code, stderr) if exit_code else "ended without a result"
        message = f"`{self.engine.name}` {how}"
        return Failure(Reason.ERROR, message, permanent=refused, was_refused=refused)


def _is_a_name_for(wanted: str, model: str) -> bool:
    """Return whether a name such as `sonnet[1m]` stands for the model with that full id."""
    name = wanted.partition("[")[0]
    return name.lower() in model.lower()


def _rest_of(total: Response, seen: Sequence[Response]) -> Response:
    """Return the tokens of `total` that the responses which were seen do not account for."""
    return Response(
        total.model,
        input=max(total.input - sum(each.input for each in seen), 0),
        output=max(total.output - sum(each.output for each in seen), 0),
        cache_read=max(total.cache_read - sum(each.cache_read for each in seen), 0),
        cache_write=max(total.cache_write - sum(each.cache_write for each in seen), 0),
    )


def _was_intercepted(said: str, status: int | None) -> bool:
    """Return whether a proxy or a sign-in page has answered in place of the model's service."""
    if status == 401:
        return False
    if status == 403 and "proxy" in said.lower():
        return True
    return _WEB_PAGE.search(said) is not None


def _is_permanent(status: int | None) -> bool:
    """Return whether a request that got this HTTP status would get it again."""
    if status is None:
        return False
    return 400 <= status < 500 and status not in _PASSING_STATUSES


def passing_outage(message: str, status: int | None = None) -> Outage:
    """Return the kind of an error that a later request may get past."""
    is_busy = status is not None and (status == 429 or status >= 500)
    if is_busy or _OVERLOAD.search(message):  # an error in mid-stream has no status
        return Outage.OVERLOADED
    return Outage.UNREACHABLE


def tool_call(tool: str, arguments: Any) -> ToolCall:
    """Return the call of a tool with these arguments, as its engine has printed them."""
    named = arguments if isinstance(arguments, dict) else {}
    if command := named.get("command"):
        return ToolCall(tool, str(command), runs_a_shell=tool in _SHELL_TOOLS)
    edited = []
    if tool in _EDITING_TOOLS:
        edited = [str(value) for name, value in named.items() if name.lower().endswith("path")]
    return ToolCall(tool, json.dumps(arguments, ensure_ascii=False), edited=tuple(edited))


def describe_exit(exit_code: int | None, output: str) -> str:
    """Return how a program ended and why, such as `exited with 2: no such file`."""
    if exit_code is not None and exit_code < 0:
        how = f"was killed by signal {-exit_code}"
    else:
        how = f"exited with {exit_code}"
    cause = what_failed(output)
    return f"{how}: {cause}" if cause else how
