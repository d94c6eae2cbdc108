"""What the runner needs from an engine."""

import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from routines_runner.models.plan import RunPlan, Usage
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.runs import Reason
from routines_runner.settings import Settings
from routines_runner.system.environment import matches_any
from routines_runner.system.paths import expanded
from routines_runner.system.text import last_line

Environment = Mapping[str, str]
_PROBE_SECONDS = 20


class Kind(StrEnum):
    """The label of a line in the log."""

    TEXT = "text"
    TOOL = "tool"
    RESULT = "result"
    STDOUT = "out"
    STDERR = "stderr"
    NOTE = "note"


Entry = tuple[Kind, str]


class Failure(Struct, frozen=True):
    reason: Reason
    message: str
    permanent: bool = False
    resets_at: datetime | None = None


class Invocation(Struct, frozen=True):
    arguments: list[str]
    env: dict[str, str] = {}  # these win over the run's own variables


class Reader(ABC):
    """Follows one attempt's standard output."""

    def __init__(self) -> None:
        self.answer = ""
        self.usage = Usage()
        self.denied: list[str] = []  # the `allowed_tools` rules that would have let calls through
        self.remedies: list[str] = []  # in words, for denials that no such rule would lift
        self.finished = False  # it has given its result, and should now exit
        self.fatal: Failure | None = None  # a reason to stop it now

    @abstractmethod
    def read(self, text: str) -> Iterator[Entry]:
        """Take in whole lines, and give what the log should show of them."""

    def read_stderr(self, text: str) -> None:  # noqa: B027
        """For a CLI that says some things only there."""

    @abstractmethod
    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        """What went wrong, if anything. The exit code is None if it lingered and was ended."""

    def record(self, **usage: Any) -> None:
        self.usage = msgspec.structs.replace(self.usage, **usage)


class Engine(ABC):
    name: ClassVar[str]
    keys: ClassVar[frozenset[str]] = frozenset()  # which of the keys for agents it honours
    login_variables: ClassVar[tuple[str, ...]] = ()  # patterns; endpoints count too
    unwanted_variables: ClassVar[tuple[str, ...]] = ()  # left by a session that started us
    guarded_variables: ClassVar[tuple[str, ...]] = ()  # they lead to settings that allow more
    about_the_shell: ClassVar[str] = "Shell commands need `permissions: full`."  # below that level
    how_to_install: ClassVar[str] = ""
    how_to_log_in: ClassVar[str] = ""

    @abstractmethod
    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        """How to start it on the checkout or worktree at `root`. The prompt comes on stdin."""

    @abstractmethod
    def reader(self, plan: RunPlan, root: Path) -> Reader: ...

    def objections(self, routine: Routine) -> Iterator[tuple[str, str]]:
        """A key and a message for each value that it cannot honour."""
        if routine.permissions is Permissions.FULL:
            return
        for key, names in (("env", routine.env), ("secrets", routine.secrets)):
            for name in names:
                if matches_any(name, ("HOME", *self.guarded_variables)):
                    fix = "remove it, or write `permissions: full`"
                    yield key, f"{name} could give {self.name} more than `permissions` does; {fix}"

    def login(self, executable: str, env: Environment) -> str | None:
        """Which login pays for a run, or None if there is none. Makes no request."""
        return None

    def resume_arguments(self, session_id: str) -> list[str]:
        """How to carry on a session interactively."""
        return ["--resume", session_id]

    def find(self, settings: Settings, search_path: str | None) -> str | None:
        wanted = self._configured(settings) or self.name
        return shutil.which(str(expanded(wanted)), path=search_path)

    def not_found(self, settings: Settings) -> str:
        key = f"`executable` under [engines.{self.name}] in config.toml"
        if configured := self._configured(settings):
            return f"{configured} is not a program that can be run; correct {key}"
        return (
            f"`{self.name}` is not on the PATH; install it with `{self.how_to_install}` "
            f"and enable the routine again, or set {key}"
        )

    def version(self, executable: str, env: Environment) -> str:
        answer = probe([executable, "--version"], env)
        number = answer and re.search(r"\d+\.\d+\S*", answer.stdout)
        return number[0] if number else "version unknown"

    def _configured(self, settings: Settings) -> str | None:
        return settings.engines[self.name].executable if self.name in settings.engines else None


def flags(options: Mapping[str, object]) -> list[str]:
    """Those with a value. Joined by `=`, one that starts with a dash cannot pass for a flag."""
    return [f"{flag}={value}" for flag, value in options.items() if value]


def home_in(env: Environment) -> Path:
    return Path(env.get("HOME") or Path.home())


def probe(argv: list[str], env: Environment) -> subprocess.CompletedProcess[str] | None:
    """Ask a CLI about itself. None if it gives no answer."""
    try:
        return subprocess.run(
            argv,
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def describe_exit(exit_code: int | None, output: str) -> str:
    killed = exit_code is not None and exit_code < 0
    how = f"was killed by signal {-(exit_code or 0)}" if killed else f"exited with {exit_code}"
    return f"{how}: {line}" if (line := last_line(output)) else how
