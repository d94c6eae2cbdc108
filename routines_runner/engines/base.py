"""The interface that each engine implements."""

import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from routines_runner.engines.reader import Reader
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions, Routine
from routines_runner.settings import Settings
from routines_runner.system.environment import matches_any
from routines_runner.system.paths import expanded
from routines_runner.system.programs import run_program

Environment = Mapping[str, str]
_PROBE_SECONDS = 20
# The keys that every agent CLI honours.
AGENT_KEYS = frozenset({"model", "fallback", "permissions", "budget", "daily_budget", "session"})


class Invocation(Struct, frozen=True):
    arguments: list[str]
    env: dict[str, str] = {}  # these win over the run's own variables
    files: dict[Path, str] = {}  # to write before it starts


class Engine(ABC):
    name: ClassVar[str]
    keys: ClassVar[frozenset[str]] = frozenset()  # which of the keys for agents it honours
    keeps_budget: ClassVar[bool] = False  # it prices every model, and stops at `budget` by itself
    knows_prices: ClassVar[bool] = False  # it may report the cost of a model that is not listed
    model_aliases: ClassVar[tuple[str, ...]] = ()  # only a run shows what these stand for
    login_variables: ClassVar[tuple[str, ...]] = ()  # patterns; endpoints count too
    unwanted_variables: ClassVar[tuple[str, ...]] = ()  # left by a session that started us
    shell_variable: ClassVar[str] = ""  # which it sets for the commands that its agent runs
    guarded_variables: ClassVar[tuple[str, ...]] = ()  # they lead to settings that allow more
    about_the_shell: ClassVar[str] = "Shell commands need `permissions: full`."  # below that level
    abilities: ClassVar[Mapping[Permissions, str]] = {  # what the agent is told, below `full`
        Permissions.READ_ONLY: "You may read files. You cannot change them, and have no shell.",
        Permissions.EDIT: "You may read and edit files in your working directory, with no shell.",
    }
    mention: ClassVar[str] = r"(?<![\w\\])@"  # where it could take text for a file to inline
    has_shell_below_full: ClassVar[bool] = False  # for any command, not only those that read
    sessions_move: ClassVar[bool] = True  # a session can go on in another folder
    tested_with: ClassVar[str] = ""  # the major and minor version
    how_to_install: ClassVar[str] = ""
    how_to_log_in: ClassVar[str] = ""

    @abstractmethod
    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        """How to start it on the checkout or worktree at `root`. The prompt comes on stdin."""

    @abstractmethod
    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader: ...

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
        found = shutil.which(str(expanded(wanted)), path=search_path)
        return found and str(Path(found).absolute())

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


def with_interpreter(executable: str, search_path: str | None) -> list[str]:
    """The words that start a program. `#!/usr/bin/env node` would search the run's own PATH."""
    with suppress(OSError), Path(executable).open("rb") as file:
        script = re.match(rb"#! ?/usr/bin/env (?:-S )?(\w[^=\n]*)\n", file.readline(200))
        name, *options = os.fsdecode(script[1]).split() if script else [""]
        if name and (interpreter := shutil.which(name, path=search_path)):
            return [interpreter, *options, executable]
    return [executable]


def home_in(env: Environment) -> Path:
    return Path(env.get("HOME") or Path.home())


def probe(argv: list[str], env: Environment) -> subprocess.CompletedProcess[str] | None:
    """Ask a CLI about itself. None if it gives no answer."""
    with suppress(OSError, subprocess.TimeoutExpired):
        return run_program(argv, _PROBE_SECONDS, env)
    return None
