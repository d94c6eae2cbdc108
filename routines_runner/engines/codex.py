"""Codex, through `codex exec --json`."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, convert, toml

from routines_runner.engines.base import (
    AGENT_KEYS,
    Engine,
    Environment,
    Invocation,
    Probe,
    flags,
    home_in,
    probe,
)
from routines_runner.engines.reader import (
    Entry,
    Event,
    EventReader,
    Failure,
    Label,
    Reader,
    tool_call,
)
from routines_runner.engines.session_files import SessionFiles
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, RunPlan
from routines_runner.models.routine import Permissions
from routines_runner.models.tool_calls import ToolCall
from routines_runner.system import clock

_SANDBOXES = {
    Permissions.READ_ONLY: "read-only",
    Permissions.EDIT: "workspace-write",
    Permissions.FULL: "danger-full-access",
}
# The apps and plugins of a ChatGPT account, and the memory that its owner's own sessions get.
_OF_THE_ACCOUNT = (
    "features.apps",
    "features.remote_plugin",
    "features.memories",
    "memories.generate_memories",
)
# A failure comes as text alone.
_STATUS = re.compile(r"status:? (\d{3})\b")
_NO_LOGIN = re.compile(r"Missing environment variable|(sign|log) in again|not logged in", re.I)
_BAD_REQUEST = re.compile(r"invalid_request|context window|model.*(not found|not exist)")
_REROUTED = re.compile(r"model rerouted: (\S+) -> (\S+)")
_RESET = re.compile(
    r"again at (?:(?P<day>\w{3} \d+)\w\w, (?P<year>\d{4}) )?(?P<time>\d+:\d\d [AP]M)"
)
_ID_LENGTH = 36


class Codex(Engine):
    name = "codex"
    keys = AGENT_KEYS | {"effort"}
    login_variables = ("CODEX_API_KEY", "CODEX_HOME", "OPENAI_*")
    key_variables = ("CODEX_API_KEY",)
    unwanted_variables = ("CODEX_THREAD_ID", "CODEX_SANDBOX*")
    shell_variable = "CODEX_THREAD_ID"
    guarded_variables = ("CODEX_HOME", "TMPDIR")  # its sandbox may write to TMPDIR
    about_the_shell = "Its shell commands run in Codex's sandbox."
    has_shell_below_full = True
    has_own_sandbox = True
    abilities: ClassVar = {
        Permissions.READ_ONLY: "You may run any command, but it cannot change the project's files.",
        Permissions.EDIT: (
            "You may run any command. It can change files in your working directory, but may be "
            "kept out of .git, so move and remove files without git."
        ),
    }
    tested_with = "0.177"
    how_to_install = "npm install -g @openai/codex"
    how_to_log_in = "run `codex login` or `routines secret set CODEX_API_KEY`"

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        routine = plan.routine
        arguments = ["exec", "--json", "--skip-git-repo-check", '--config=approval_policy="never"']
        arguments += [f"--config={feature}=false" for feature in _OF_THE_ACCOUNT]
        # Its own sandbox cannot start inside ours, which keeps to `permissions` in its place.
        level = Permissions.FULL if routine.sandbox else routine.permissions
        arguments += flags({"--sandbox": _SANDBOXES[level], "--model": routine.model})
        if routine.sandbox:  # which has no plugins, but it would ask GitHub for their catalogue
            arguments.append("--config=features.plugins=false")
        if routine.effort:
            arguments.append(f"--config=model_reasoning_effort={json.dumps(routine.effort)}")
        if routine.permissions is not Permissions.FULL:
            arguments.append("--ignore-rules")  # a command that they allow leaves the sandbox
        if plan.start and not routine.sandbox:
            arguments += _trust_of_checkout(plan, root, env or {})
        if plan.resume_session:
            arguments += ["resume", "--", plan.resume_session]
        return Invocation([*arguments, "-"])

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        return CodexReader(self, plan, _config_folder(env) / "sessions")

    def login(self, executable: str, env: Environment, ask: Probe = probe) -> str | None:
        provider = _config(env).get("model_provider")
        if provider not in (None, "openai"):
            return f"the provider '{provider}' in {_config_folder(env) / 'config.toml'}"
        if env.get("CODEX_API_KEY"):  # which `login status` overlooks
            return "the API key in CODEX_API_KEY"
        answer = ask([executable, "login", "status"], env)
        if answer is None or answer.returncode != 0:
            return None
        if "API key" in answer.stdout + answer.stderr:
            return "your OpenAI API key"
        return "your ChatGPT account"

    def keeps_login_in_keychain(self, env: Environment) -> bool:
        return _config(env).get("cli_auth_credentials_store") == "keyring"

    def resume_arguments(self, session_id: str) -> list[str]:
        return ["resume", session_id]


def _trust_of_checkout(plan: RunPlan, root: Path, env: Environment) -> list[str]:
    """Return the arguments that give a worktree the trust that its checkout has.

    Codex would find the checkout through git, but a run's git directory does not lead there.
    """
    with suppress(LookupError, TypeError):
        level = json.dumps(_config(env)["projects"][str(plan.project.at_home.top)]["trust_level"])
        top = json.dumps(str(plan.project.top_of(root)), ensure_ascii=False)
        return [f"--config=projects={{{top}={{trust_level={level}}}}}"]
    return []


def _config(env: Environment) -> dict[str, Any]:
    """Return the person's config.toml, or nothing if it cannot be read."""
    with suppress(OSError, ValueError):
        text = (_config_folder(env) / "config.toml").read_text(encoding="utf-8-sig")
        return toml.decode(text, type=dict[str, Any])
    return {}


def _config_folder(env: Environment) -> Path:
    return Path(env.get("CODEX_HOME") or home_in(env) / ".codex")


class _Tokens(Struct):
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0

    def of(self, model: str) -> Response:
        return Response(
            model,
            input=self.input_tokens,
            output=self.output_tokens,
            cache_read=self.cached_input_tokens,
            cache_write=self.cache_write_input_tokens,
        )


class _Spent(Struct):
    session_id: str  # a subagent's is that of the thread at the top
    response_id: str
    model: str
    usage: _Tokens


class _UsageLine(Struct):
    type: Literal["token_usage_record"]
    timestamp: Annotated[datetime, Meta(tz=True)]
    payload: _Spent


class CodexReader(EventReader):
    def __init__(self, engine: Engine, plan: RunPlan, sessions: Path) -> None:
        super().__init__(engine, plan)
        self._sessions = sessions
        self._lines = SessionFiles(_UsageLine)
        self._own_files: list[Path] = []
        self._since = clock.now()
        self._error: str | None = None
        self._running: dict[str, str] = {}  # commands, by the ids of their items

    def handle(self, event: Event) -> Iterator[Entry]:
        match event["type"]:
            case "thread.started":
                yield self.begin(event["thread_id"], self.plan.routine.model)
            case "item.started":
                if command := event["item"].get("command"):
                    self._running[event["item"]["id"]] = command
                yield from _call(event["item"])
            case "item.completed":
                self._running.pop(event["item"]["id"], None)
                if event["item"]["type"] == "agent_message":
                    self.begin_answer(event["item"]["text"])
                elif rerouted := _REROUTED.match(event["item"].get("message", "")):
                    self.ran_on(rerouted[2], instead_of=rerouted[1])
                yield from _outcome(event["item"])
            case "error":  # also announces a retry
                yield Label.NOTE, event["message"]
            case "turn.failed":
                self._error = event["error"]["message"]
                self.finished = True
                self.answer = ""
            case "turn.completed":
                self.finished = True
                self.left_running = list(self._running.values())
                self.read_session()
                if not self.plan.resume_session:  # the count would be the whole session's
                    total = convert(event["usage"], _Tokens)
                    self.count_the_rest([total.of(self.usage.model or "")])

    def read_session(self) -> None:
        session = self.usage.session_id
        if not session:
            return
        for line in self._lines.new_records(self._session_files(session)):
            spent = line.payload
            if spent.session_id == session and line.timestamp >= self._since:
                self.record(model=self.usage.model or spent.model)
                self.count(spent.response_id, spent.usage.of(spent.model))

    def _session_files(self, session: str) -> Iterator[Path]:
        """Yield the session's file, and each that was begun later, which may be a subagent's."""
        if not self._own_files:
            pattern = f"*/*/*/rollout-*-{glob.escape(session)}.jsonl"
            self._own_files = list(self._sessions.glob(pattern))
        yield from self._own_files
        # The folders are by the day in its time zone, which need not be this process's.
        days_running = (clock.now() - self._since).days
        for days in range(-1, days_running + 3):
            folder = self._sessions / f"{self._since + timedelta(days):%Y/%m/%d}"
            for file in folder.glob("*.jsonl"):
                if file.stem[-_ID_LENGTH:] > session:  # an id starts with the time
                    yield file

    def read_stderr(self, text: str) -> None:
        if "no rollout found for thread" in text:
            self.session_gone = True
        level = self.plan.routine.permissions
        if "error=patch rejected" in text:  # which leaves no event
            higher = Permissions.EDIT if level is Permissions.READ_ONLY else Permissions.FULL
            self.needs(higher, "apply_patch")

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        message = self._error
        if message is None:
            return self.exited(exit_code, stderr)
        if "your usage limit" in message:
            resets_at = reset_time(message, datetime.now())
            model = self.usage.model if "Switch to another model" in message else None
            return Failure(Reason.USAGE_LIMIT, message, resets_at=resets_at, limited_model=model)
        if message.startswith("Quota exceeded"):
            return self.account_refused(message)
        if _NO_LOGIN.search(message):
            return self.login_failed(message)
        return self.request_failed(message, _status_in(message))


def _status_in(message: str) -> int | None:
    """Return the HTTP status that an error's text gives or implies."""
    if found := _STATUS.search(message):
        return int(found[1])
    if _BAD_REQUEST.search(message):
        return 400
    return None


def reset_time(message: str, today: datetime) -> datetime | None:
    """Return when the usage limit in a message ends, if it says.

    Codex gives that in local time, cut to the minute, and with no date if that is today's.
    """
    found = _RESET.search(message)
    if found is None:
        return None
    date = f"{found['day']}, {found['year']}" if found["day"] else f"{today:%b %d, %Y}"
    with suppress(ValueError):
        minute = datetime.strptime(f"{date} {found['time']}", "%b %d, %Y %I:%M %p")
        return minute.astimezone(UTC) + timedelta(minutes=1)
    return None


def _call(item: Event) -> Iterator[Entry]:
    match item["type"]:
        case "command_execution":
            yield tool_call("shell", item)
        case "file_change":
            changes = (f"{change['kind']} {change['path']}" for change in item["changes"])
            edited = tuple(str(change["path"]) for change in item["changes"])
            yield ToolCall("apply_patch", ", ".join(changes), edited=edited)
        case "mcp_tool_call":
            yield tool_call(f"{item['server']}.{item['tool']}", item.get("arguments"))


def _outcome(item: Event) -> Iterator[Entry]:
    match item["type"]:
        case "agent_message":
            yield Label.TEXT, item["text"]
        case "error":
            yield Label.NOTE, item["message"]
        case "web_search":
            yield ToolCall("web_search", str(item["query"]))
        case "command_execution":
            error = f"error: exit code {item['exit_code']}\n" if item["exit_code"] else ""
            yield Label.RESULT, error + item["aggregated_output"]
        case "file_change" | "mcp_tool_call":
            yield Label.RESULT, item["status"]
