"""Gemini CLI, through `gemini --output-format stream-json`."""

import glob
import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, toml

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
    no_such_model,
    tool_call,
)
from routines_runner.engines.session_files import SessionFiles
from routines_runner.engines.shell import AllowedCommands, allowed_commands
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, RunPlan
from routines_runner.models.routine import Permissions
from routines_runner.system import clock, paths

_MODES = {Permissions.READ_ONLY: "default", Permissions.EDIT: "auto_edit", Permissions.FULL: "yolo"}
# A mode alone gives way to the user's allow rules, and the agent can change it. These do not.
_NO_COMMANDS = Path(__file__).with_name("gemini_policies") / "no-commands.toml"
_NO_EDITS = _NO_COMMANDS.with_name("no-edits.toml")
_LIFTED_BY = {_NO_COMMANDS: Permissions.FULL, _NO_EDITS: Permissions.EDIT}
_POLICIES = {
    Permissions.READ_ONLY: (_NO_COMMANDS, _NO_EDITS),
    Permissions.EDIT: (_NO_COMMANDS,),
    Permissions.FULL: (),
}
_LOGINS = {
    "oauth-personal": "your Google account, if that has a Code Assist licence",
    "gemini-api-key": "your Gemini API key, if Gemini CLI has stored one",
    "vertex-ai": "your Vertex AI project",
}
_SHELL_TOOL = "run_shell_command"
_EXIT_NO_LOGIN = 41
# Google no longer serves this CLI to personal accounts.
_NOT_SERVED = re.compile(
    r"(This|Your) .{0,80}(Code Assist for individuals|requires setting the GOOGLE_CLOUD_PROJECT).*"
)
_NO_SESSION = re.compile(r"Error resuming session: (No previous sessions|Invalid session)")
# It exits with the HTTP status of a failed request, of which an exit code keeps the low byte.
_STATUS_BY_EXIT_CODE = {status % 256: status for status in range(400, 512)}


class Gemini(Engine):
    name = "gemini"
    keys = AGENT_KEYS
    model_aliases = ("pro", "flash", "flash-lite")
    login_variables = (
        *("GEMINI_API_KEY", "GEMINI_CLI_HOME", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_*", "GOOGLE_*_BASE_URL"),
    )
    key_variables = ("GEMINI_API_KEY",)
    project_settings = (".gemini/.env",)
    unwanted_variables = ("GEMINI_CLI", "GEMINI_CLI_IDE_*")
    shell_variable = "GEMINI_CLI"
    guarded_variables = ("GEMINI_CLI_HOME", "GEMINI_CLI_SYSTEM_*")
    mention = r"(?<!\\)@"  # even in the middle of a word
    searches_for_mentions = True
    sessions_move = False
    tested_with = "0.72"
    how_to_install = "npm install -g @google/gemini-cli"
    how_to_log_in = (
        "run `routines secret set GEMINI_API_KEY`, and choose the API key with `/auth` in `gemini`"
    )

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        level = plan.routine.permissions
        files = {}
        commands = allowed_commands(plan.routine)
        if commands and level is not Permissions.FULL:
            file = paths.state_dir() / "policies" / f"{plan.run.id}.toml"
            files[file] = _policy_allowing(commands)
        options = {
            "--output-format": "stream-json",
            "--approval-mode": _MODES[level],
            "--admin-policy": ",".join(map(str, [*_POLICIES[level], *files])),
            "--model": plan.routine.model,
            "--resume": plan.resume_session,
        }
        return Invocation(["--skip-trust", *flags(options)], files=files)

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        return GeminiReader(self, plan, _config_folder(env))

    def login(self, executable: str, env: Environment, ask: Probe = probe) -> str | None:
        chosen = _chosen_login(env)  # it has no command that tells
        if chosen in (None, "gemini-api-key") and env.get("GEMINI_API_KEY"):
            return "the API key in GEMINI_API_KEY"
        if chosen:
            return _LOGINS.get(chosen, f"your {chosen} login")
        if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return _LOGINS["vertex-ai"]
        return None

    def has_login_in_sandbox(self, executable: str, env: Environment, ask: Probe) -> bool:
        if _chosen_login(env) != "gemini-api-key":
            return super().has_login_in_sandbox(executable, env, ask)
        # A key that it has stored is in a keychain, or in a file that the sandbox is not given.
        in_its_file = self.login_settings_in(_config_folder(env) / ".env")
        return "GEMINI_API_KEY" in {*env, *in_its_file}

    def resume_arguments(self, session_id: str) -> list[str]:
        # `--resume` would miss the session of a worktree that is gone.
        file = max(_session_files(_config_folder(os.environ), session_id), default=None)
        session = {"--session-file": file} if file else {"--resume": session_id}
        return ["--skip-trust", *flags(session)]


def _chosen_login(env: Environment) -> str | None:
    """Return the kind of login that its settings select."""
    file = _config_folder(env) / "settings.json"
    try:
        settings = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    found = re.search(r'"selectedType"\s*:\s*"([\w-]+)"', settings)  # comments keep it from JSON
    return found[1] if found else None


def _policy_allowing(commands: AllowedCommands) -> str:
    # The pattern is matched against a command's JSON, from after its opening quote.
    whole = [f'{_in_json(command)}"' for command in commands.exact]
    starts = [f'{_in_json(start)}[ "]' for start in commands.with_arguments]
    pattern = "|".join([*whole, *starts])
    return (
        f'[[rule]]\ntoolName = "{_SHELL_TOOL}"\ndecision = "allow"\npriority = 999\n'
        f"commandRegex = {json.dumps(pattern, ensure_ascii=False)}\n"
    )


def _in_json(command: str) -> str:
    """Return a pattern for the command as JSON writes it, without the quotes."""
    return re.escape(json.dumps(command, ensure_ascii=False)[1:-1])


def _withheld_tools(level: Permissions) -> dict[str, Permissions]:
    """Return each tool that the level's policies deny, with the level that would allow it."""
    withheld = {}
    for policy in _POLICIES[level]:
        rule = toml.decode(policy.read_bytes())["rule"][0]
        for tool in rule["toolName"]:
            withheld[tool] = _LIFTED_BY[policy]
    return withheld


def _config_folder(env: Environment) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home_in(env)) / ".gemini"


def _session_files(folder: Path, session_id: str) -> list[Path]:
    return list(folder.glob(f"tmp/*/chats/session-*-{glob.escape(session_id[:8])}.json*"))


class _Tokens(Struct):
    input: int
    total: int
    cached: int = 0


class _Message(Struct):
    """A response in a session's file. It is written again whenever one of its calls moves on."""

    id: str
    timestamp: Annotated[datetime, Meta(tz=True)]
    model: str
    tokens: _Tokens


class GeminiReader(EventReader):
    def __init__(self, engine: Engine, plan: RunPlan, folder: Path) -> None:
        super().__init__(engine, plan)
        self._folder = folder
        self._messages = SessionFiles(_Message)
        self._chats: set[Path] = set()
        self._since = clock.now()
        self._withheld = _withheld_tools(plan.routine.permissions)
        self._commands = allowed_commands(plan.routine)
        self._tool_by_call: dict[str, str] = {}
        self._unshown = ""  # the start of a line of text
        self._error: str | None = None
        self._not_served: str | None = None
        self._out_of_quota = False
        self._unknown_model = False

    def handle(self, event: Event) -> Iterator[Entry]:
        if event["type"] == "message":
            if event["role"] == "assistant":
                yield from self._say(event["content"])
            return
        if self._unshown:
            yield Label.TEXT, self._unshown
            self._unshown = ""
        match event["type"]:
            case "init":
                yield self.begin(event["session_id"], event.get("model"))
            case "tool_use":
                self.begin_answer()
                self._tool_by_call[event["tool_id"]] = event["tool_name"]
                if self._commands.allows(event["parameters"].get("command", "")):
                    del self._tool_by_call[event["tool_id"]]  # the policy lets it through
                yield tool_call(event["tool_name"], event["parameters"])
            case "tool_result":
                yield self._tool_result(event)
            case "error":
                yield Label.NOTE, event["message"]
            case "result":
                self._take_result(event)

    def read_session(self) -> None:
        session = self.usage.session_id
        if not session:
            return
        for message in self._messages.new_records(self._files_of(session)):
            if message.timestamp >= self._since:
                self.count(message.id, _response(message.model, message.tokens))

    def _files_of(self, session: str) -> Iterator[Path]:
        """Yield the session's files, and its subagents'."""
        # There is a folder for each worktree that it has ever run in, so look through them once.
        if not self._chats:
            self._chats = {file.parent for file in _session_files(self._folder, session)}
        for folder in self._chats:
            yield from folder.glob(f"session-*-{glob.escape(session[:8])}.jsonl")
            yield from folder.glob(f"{glob.escape(session)}/**/*.jsonl")

    def read_stderr(self, text: str) -> None:
        if found := _NOT_SERVED.search(text):
            self._not_served = found[0]
        if "TerminalQuotaError" in text:
            self._out_of_quota = True
        if "ModelNotFoundError" in text:
            self._unknown_model = True
        if _NO_SESSION.search(text):
            self.session_gone = True

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        if exit_code and self._not_served:
            return self.login_failed(self._not_served)
        if exit_code == _EXIT_NO_LOGIN:
            return self.login_failed(self._error or "Gemini CLI has no credential")
        message = self._error
        if message is None:
            return self.exited(exit_code, stderr)
        if self._unknown_model:
            return no_such_model(message)
        status = _STATUS_BY_EXIT_CODE.get(exit_code or 0)
        if re.search("API key (not valid|expired)", message):
            return self.login_failed(message)
        if self._out_of_quota and "no capacity" not in message.lower():
            model = self.usage.model if "this model" in message else None
            return Failure(Reason.USAGE_LIMIT, message, limited_model=model)
        return self.request_failed(message, status)

    def _say(self, piece: str) -> Iterator[Entry]:
        """Take in a piece of its text. Only whole lines are shown, so no secret is split."""
        self.answer += piece
        self.is_answering = True
        lines, newline, self._unshown = (self._unshown + piece).rpartition("\n")
        if newline:
            yield Label.TEXT, lines + newline

    def _tool_result(self, event: Event) -> Entry:
        tool = self._tool_by_call.pop(event["tool_id"], "")
        output = event.get("output")
        if event["status"] != "success":
            if tool in self._withheld and not tool.endswith("_plan_mode"):
                self.needs(self._withheld[tool], tool)
            return Label.RESULT, f"error: {output or event['error']['message']}"
        if tool in self._withheld:
            self.fatal = Failure(
                Reason.SETUP,
                f"Gemini CLI ran {tool}, which `permissions` forbids; a system policy makes it "
                "ignore the runner's, so use another engine or `permissions: full`.",
            )
        return Label.RESULT, output or "done"

    def _take_result(self, result: Event) -> None:
        self.finished = True
        if result["status"] != "success":
            message = result.get("error", {}).get("message", "It failed.").partition("\n")[0]
            self._error = re.sub(r"^\[API Error: (.*)\]$", r"\1", message)
            self.answer = ""
        stats = result.get("stats", {})
        totals = [
            _response(model, _Tokens(used["input_tokens"], used["total_tokens"], used["cached"]))
            for model, used in stats.get("models", {}).items()
        ]
        self.read_session()
        self.count_the_rest(totals)  # such as the requests by which it picks a model
        self.record(tokens=stats.get("total_tokens", self.usage.tokens))
        if totals:
            most_used = max(totals, key=lambda total: total.tokens)
            self.ran_on(most_used.model)


def _response(model: str, tokens: _Tokens) -> Response:
    """Return the tokens as a response. Gemini's count of the output would omit the reasoning."""
    return Response(model, tokens.input, tokens.total - tokens.input, tokens.cached)
