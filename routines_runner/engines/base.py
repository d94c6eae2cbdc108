"""The interface that each engine implements."""

import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from routines_runner.engines.prices import has_price
from routines_runner.engines.reader import MODEL_PICKERS, Reader
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.settings import Settings
from routines_runner.system.environment import CREDENTIALS, matches_any
from routines_runner.system.paths import expanded
from routines_runner.system.programs import run_program

Environment = Mapping[str, str]
Probe = Callable[[list[str], Environment], subprocess.CompletedProcess[str] | None]
_PROBE_SECONDS = 20
_ENV_SHEBANG = re.compile(rb"#! ?/usr/bin/env (?:-S )?(\w[^=\n]*)\n")
# Of an engine's login variables. The others choose a model, say, or switch off telemetry.
_CHOOSING_AN_ACCOUNT = (
    *CREDENTIALS,
    *("*_CREDENTIALS", "*_BASE_URL", "*_HOME", "*_CONFIG_DIR", "*_PROJECT", "*_PROJECT_ID"),
    *("CLAUDE_CODE_USE_*", "GOOGLE_GENAI_USE_*", "OPENCODE_CONFIG*"),
)
_SETTING = re.compile(r'"(\w+)"\s*:|^(?:export )?(\w+)\s*=', re.MULTILINE)  # in JSON, TOML or .env
_LOGIN_SETTINGS = ("apiKeyHelper", "apiKey", "baseURL")
# The keys that every agent CLI honours.
AGENT_KEYS = frozenset({"model", "fallback", "permissions", "budget", "daily_budget", "session"})


def probe(
    argv: list[str], env: Environment, cwd: Path = Path("/")
) -> subprocess.CompletedProcess[str] | None:
    """Ask a CLI about itself. Return None if it gives no answer."""
    with suppress(OSError, subprocess.TimeoutExpired):
        return run_program(argv, _PROBE_SECONDS, env, cwd)
    return None


class Invocation(Struct, frozen=True):
    """How to start an engine's program for one attempt."""

    arguments: list[str]
    env: dict[str, str] = {}  # these win over the run's own variables
    files: dict[Path, str] = {}  # to write before it starts


class Engine(ABC):
    """What the runner knows of one CLI: how to find it, start it and read it."""

    name: ClassVar[str]
    keys: ClassVar[frozenset[str]] = frozenset()  # which of the keys for agents it honours

    # Models and money
    keeps_budget: ClassVar[bool] = False  # it prices every model, and stops at `budget` by itself
    knows_prices: ClassVar[bool] = False  # it may report the cost of a model that is not listed
    starter_model: ClassVar[str] = ""  # which a new routine names; none leaves it to the CLI
    model_aliases: ClassVar[tuple[str, ...]] = ()  # only a run shows what these stand for

    # Environment variables
    login_variables: ClassVar[tuple[str, ...]] = ()  # patterns; endpoints count too
    key_variables: ClassVar[tuple[str, ...]] = ()  # each is a whole login, as on a fresh machine
    unwanted_variables: ClassVar[tuple[str, ...]] = ()  # left by a session that started us
    shell_variable: ClassVar[str] = ""  # which it sets for the commands that its agent runs
    guarded_variables: ClassVar[tuple[str, ...]] = ()  # they lead to settings that allow more

    # Logins
    project_settings: ClassVar[tuple[str, ...]] = ()  # a project's files that can give it one

    # Permissions and the prompt
    about_the_shell: ClassVar[str] = "Shell commands need `permissions: full`."  # below that level
    abilities: ClassVar[Mapping[Permissions, str]] = {  # what the agent is told, below `full`
        Permissions.READ_ONLY: "You may read files, but not change them.",
        Permissions.EDIT: "You may read and edit files in your working directory.",
    }
    mention: ClassVar[str] = r"(?<![\w\\])@"  # where it could take text for a file to inline
    searches_for_mentions: ClassVar[bool] = False  # it inlines a file whose name is only similar
    has_shell_below_full: ClassVar[bool] = False  # for any command, not only those that read
    has_own_sandbox: ClassVar[bool] = False  # below `full`; on Linux it needs user namespaces

    # Sessions and installation
    sessions_move: ClassVar[bool] = True  # a session can go on in another folder
    tested_with: ClassVar[str] = ""  # a version, as far as its numbers matter
    how_to_install: ClassVar[str] = ""
    how_to_log_in: ClassVar[str] = ""

    @abstractmethod
    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        """Return how to start it on the checkout or worktree at `root`. The prompt is its stdin."""

    @abstractmethod
    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        """Return a new reader for one attempt's output."""

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        """Yield a key and a message for each of the routine's values that it cannot honour."""
        if routine.permissions is Permissions.FULL:
            return
        for key, names in (("env", routine.env), ("secrets", routine.secrets)):
            for name in names:
                if matches_any(name, ("HOME", *self.guarded_variables)):
                    fix = "remove it, or write `permissions: full`"
                    yield key, f"{name} could give {self.name} more than `permissions` does; {fix}"

    def picks_for(self, model: str | None) -> bool:
        """Return whether only a run shows which model it takes when it is asked for this one."""
        return not model or model.startswith(MODEL_PICKERS) or model in self.model_aliases

    def surely_has_no_price(self, model: str | None, settings: Settings) -> bool:
        """Return whether it is known before a run that the model's cost cannot be counted."""
        if model is None or self.keeps_budget or self.knows_prices or self.picks_for(model):
            return False
        return not has_price(model, settings.prices)

    def has_own_login(self, routine: Routine, root: Path) -> bool:
        """Return whether its `env` or its project leads it to another account than the owner's."""
        is_in_env = any(map(self._chooses_an_account, routine.env))
        return is_in_env or self.project_file_with_a_login(routine, root) is not None

    def project_file_with_a_login(self, routine: Routine, root: Path) -> Path | None:
        for folder in dict.fromkeys([root / routine.cwd, root]):
            for name in self.project_settings:
                if self.login_settings_in(folder / name):
                    return folder / name
        return None

    def login_settings_in(self, file: Path) -> set[str]:
        """Return the names of the file's settings that choose an account."""
        text = ""
        with suppress(OSError):
            if file.is_file():  # a run may have left a pipe
                text = file.read_text(encoding="utf-8", errors="replace")
        names = {in_json or plain for in_json, plain in _SETTING.findall(text)}
        return {name for name in names if name in _LOGIN_SETTINGS or self._chooses_an_account(name)}

    def _chooses_an_account(self, variable: str) -> bool:
        is_a_login = matches_any(variable, self.login_variables)
        return is_a_login and matches_any(variable, _CHOOSING_AN_ACCOUNT)

    def login(self, executable: str, env: Environment, ask: Probe = probe) -> str | None:
        """Return which login pays for a run, or None if there is none. It makes no request."""
        return None

    def has_login_in_sandbox(self, executable: str, env: Environment, ask: Probe) -> bool:
        """Return whether it finds a login with a sandbox's variables. `ask` starts it in there."""
        return self.login(executable, env, ask) is not None

    def how_to_replace_token(self, env: Environment) -> str | None:
        """Say how to replace a token among the variables, which `how_to_log_in` would not."""
        return None

    def keeps_login_in_keychain(self, env: Environment) -> bool:
        """Return whether its stored login is in a keychain, so that it ignores one in a file."""
        return False

    def resume_arguments(self, session_id: str) -> list[str]:
        """Return the arguments that carry on a session interactively."""
        return ["--resume", session_id]

    def find(self, settings: Settings, search_path: str | None) -> str | None:
        """Return the full path of its program, or None if there is none."""
        wanted = self._configured(settings) or self.name
        found = shutil.which(str(expanded(wanted)), path=search_path)
        if found is None:
            return None
        return str(Path(found).absolute())

    def not_found(self, settings: Settings) -> str:
        """Return what to tell a person when `find` gives nothing."""
        key = f"`executable` under [engines.{self.name}] in config.toml"
        if configured := self._configured(settings):
            return f"{configured} is not a program that can be run; correct {key}"
        return (
            f"`{self.name}` is not on the PATH; install it with `{self.how_to_install}` "
            f"and enable the routine again, or set {key}"
        )

    def version(self, executable: str, env: Environment) -> str:
        answer = probe([executable, "--version"], env)
        printed = answer.stdout if answer else ""
        number = re.search(r"\d+\.\d+\S*", printed)
        return number[0] if number else "version unknown"

    def _configured(self, settings: Settings) -> str | None:
        """Return the `executable` that config.toml gives it, if any."""
        own = settings.engines.get(self.name)
        return own.executable if own else None


def flags(options: Mapping[str, object]) -> list[str]:
    """Return `--flag=value` for each option that has a value.

    Joined by `=`, a value that starts with a dash cannot pass for a flag.
    """
    return [f"{flag}={value}" for flag, value in options.items() if value]


def version_numbers(version: str) -> tuple[int, ...]:
    """Return the first three numbers of a version, by which two can be compared."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def with_interpreter(executable: str, search_path: str | None) -> list[str]:
    """Return the words that start a program, with a script's interpreter from `search_path`.

    Left to itself, `#!/usr/bin/env node` would search the run's own PATH.
    """
    try:
        with Path(executable).open("rb") as file:
            first_line = file.readline(200)
    except OSError:
        return [executable]
    if shebang := _ENV_SHEBANG.match(first_line):
        name, *options = os.fsdecode(shebang[1]).split()
        if interpreter := shutil.which(name, path=search_path):
            return [interpreter, *options, executable]
    return [executable]


def home_in(env: Environment) -> Path:
    return Path(env.get("HOME") or Path.home())
