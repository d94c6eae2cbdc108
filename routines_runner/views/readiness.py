"""Find what a routine needs and this machine lacks, before its first run does.

What may well be there by then, or on the machine that runs it, is only a warning.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

from routines_runner.definition import sharing
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Level, Problem
from routines_runner.engines import ENGINES
from routines_runner.engines.base import version_numbers
from routines_runner.engines.command import SHELL
from routines_runner.errors import RoutinesError
from routines_runner.models.actions import StartRoutine, secrets_of
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.routine import Routine, SandboxOptions
from routines_runner.repo import remotes
from routines_runner.repo.git import git_trouble
from routines_runner.run.secrets import from_keychain
from routines_runner.sandbox import diagnosis
from routines_runner.scheduling.workplaces import Lack, Workplaces
from routines_runner.store.context import Context
from routines_runner.system.environment import lasting_path
from routines_runner.system.paths import expanded
from routines_runner.system.programs import run_program
from routines_runner.system.secrets import describe_unset, secrets_by_name
from routines_runner.views import ignored_paths
from routines_runner.views.gh_access import GhAccess
from routines_runner.views.timer_environment import keychain_trouble

_FIRST_WORD = re.compile(r"\s*(\w[\w.+-]*)(?:\s+(?![\s(])|$)")  # which is no path and no function


class Readiness:
    """Asks git and each agent CLI for its version once, however many routines are checked."""

    def __init__(self, ctx: Context, *, quick: bool = False) -> None:
        """With `quick`, start no agent, sandbox or keychain. Those can only add warnings."""
        self._ctx = ctx
        self._project = ctx.project
        self._quick = quick
        self._outdated: dict[str, str | None] = {}
        self._keychain_trouble = cache(keychain_trouble)
        self._workplaces = Workplaces(ctx.project)

    def problems(self, definition: Definition) -> list[Problem]:
        return _placed(definition, self._lacks)

    def problems_to_enable(self, definition: Definition) -> list[Problem]:
        """Return more than `check` does, since that may run where the routine never will."""
        problems = _placed(definition, self._lacks_to_run_here)
        if any(problem.level is Level.ERROR for problem in problems):
            return problems
        return [*problems, *self.problems(definition)]

    def _lacks_to_run_here(self, routine: Routine) -> Iterator[Lack]:
        if routine.worktree and self._git_trouble:
            yield "worktree", self._git_trouble, True
        env = {"PATH": lasting_path()} | self._ctx.settings.env | routine.env
        for key, script in (("gate", routine.gate), ("for_each", routine.for_each)):
            if script and (program := _missing_first_program(script, env, self._project.root)):
                is_sure = key == "for_each" or not routine.gate_fail_open
                yield key, f"`{key}` needs {program}; install it, or put it on your PATH", is_sure
        for key, message in GhAccess(self._ctx).lacks(routine, lasting_path()):
            yield key, message, False

    def _lacks(self, routine: Routine) -> Iterator[Lack]:
        commit = None
        if routine.worktree and self._git_trouble:
            yield "worktree", self._git_trouble, self._project.git_dir is not None
        elif routine.worktree:
            commit, lack = self._workplaces.base(routine)
            if lack:
                yield lack
            yield from self._worktree(routine, commit)
            yield from self._ignored_paths(routine)
        yield from self._workplaces.cwd(routine, commit)
        if routine.follow:
            yield from self._remote(routine)
        if not Lifespan.of(routine, None).includes(self._ctx.now):
            yield "until", f"`until: {routine.until}` has passed, so it runs only by hand", False
        if (cadence := routine.triggers.cadence).has_passed(self._ctx.now):
            yield "frequency", f"'{cadence.text}' has passed, so it is never due", False
        yield from self._actions(routine)
        if not routine.runs_on:  # a worker has its own secrets, files and agents
            yield from self._on_this_machine(routine, commit)

    def _actions(self, routine: Routine) -> Iterator[Lack]:
        """Check what they need. They are done on this machine, wherever the routine runs."""
        for name in sorted(secrets_of(routine.actions) - set(self._secrets)):
            yield "actions", describe_unset(name), False
        for action in routine.actions.values():
            if isinstance(action, StartRoutine) and not self._ctx.library.on_disk(action.trigger):
                yield "actions", str(self._ctx.library.unknown(action.trigger)), False

    def _on_this_machine(self, routine: Routine, commit: str | None) -> Iterator[Lack]:
        if routine.sandbox:
            yield from self._sandbox(routine.sandbox)
        for name in routine.secrets:
            if name not in self._secrets:
                yield "secrets", describe_unset(name), False
        wanted = tuple(from_keychain(routine.engine, routine.secrets)) if self._secrets else ()
        if wanted and not self._quick and (trouble := self._keychain_trouble(wanted)):
            yield "secrets", trouble, False
        for file in routine.mcp_config:
            is_on_disk = (self._project.root / expanded(file)).exists()
            if not (is_on_disk or self._workplaces.holds(commit, file)):
                yield "mcp_config", f"there is no {file}; add it, or correct `mcp_config`", False
        yield from self._engines(routine)

    def _engines(self, routine: Routine) -> Iterator[Lack]:
        if routine.is_agent and not self._quick and (outdated := self._engine(routine.engine)):
            yield "engine", outdated, False
        for name in routine.engines[1:]:
            if trouble := self._missing_engine(name) or (not self._quick and self._engine(name)):
                yield "fallback", trouble, False

    def _missing_engine(self, name: str) -> str | None:
        engine = ENGINES[name]
        settings = self._ctx.settings
        found = engine.find(settings, settings.env.get("PATH"))
        return None if found else engine.not_found(settings)

    def _remote(self, routine: Routine) -> Iterator[Lack]:
        key = "shared" if routine.shared else "follow"
        if not (self._project.git_dir and remotes.names(self._project)):
            yield key, "there is no remote to follow; add one with `git remote add`", False
            return
        if not routine.shared:
            return
        for key, branch in sharing.branches_of(routine):
            if not remotes.split_remote(self._project, branch)[0]:
                yield key, sharing.describe_local_branch(key, branch), True

    def _sandbox(self, options: SandboxOptions) -> Iterator[Lack]:
        if not self._quick and self._sandbox_trouble:
            yield "sandbox", self._sandbox_trouble, False
        for path in (*options.read, *options.write):
            if not expanded(path).exists():
                yield "sandbox", f"there is no {path}; create it, or correct `sandbox`", False

    def _worktree(self, routine: Routine, commit: str | None) -> Iterator[Lack]:
        if commit and self._project.prefix and not self._workplaces.holds(commit, "."):
            message = f"{self._project.prefix} is not in the base, so a worktree lacks it"
            yield "worktree", f"{message}; commit it there", False
        if routine.deliver.pushes and not remotes.names(self._project):
            yield "deliver", "there is no remote to push to; add one with `git remote add`", False

    def _ignored_paths(self, routine: Routine) -> Iterator[Lack]:
        for key, path in ignored_paths.unprovided(self._project, routine):
            fix = "have `setup` make it, or name it in `copy`"
            yield key, f"git ignores {path}, so a worktree lacks it; {fix}", False

    def _engine(self, name: str) -> str | None:
        if name not in self._outdated:
            engine = ENGINES[name]
            settings = self._ctx.settings
            env = os.environ | settings.env
            executable = engine.find(settings, env.get("PATH"))
            version = engine.version(executable, env) if executable else ""
            is_older = () < version_numbers(version) < version_numbers(engine.tested_with)
            message = (
                f"{name} {version} may be too old, as the runner is tested with "
                f"{engine.tested_with}; upgrade it with `{engine.how_to_install}`"
            )
            self._outdated[name] = message if is_older else None
        return self._outdated[name]

    @cached_property
    def _sandbox_trouble(self) -> str | None:
        return diagnosis.trouble(self._ctx.settings)

    @cached_property
    def _git_trouble(self) -> str | None:
        return git_trouble(self._project)

    @cached_property
    def _secrets(self) -> dict[str, str]:
        try:
            return secrets_by_name()
        except RoutinesError:  # `doctor` says what is wrong with the file
            return {}


def _placed(definition: Definition, lacks: Callable[[Routine], Iterator[Lack]]) -> list[Problem]:
    if definition.routine is None:
        return []
    problems = []
    for key, message, is_sure in lacks(definition.routine):
        place = definition.place(key)
        problems.append(place.error(message) if is_sure else place.warning(message))
    return problems


def _missing_first_program(script: str, env: dict[str, str], folder: Path) -> str | None:
    """Return the program that a script begins with, if it is missing and has no alternative."""
    first = _FIRST_WORD.match(script)
    has_alternative = "||" in script and "exit 127" not in script  # 127 says that it cannot run
    if first is None or has_alternative:
        return None
    look_up = [SHELL, "-c", 'command -v "$0"', first[1]]
    return first[1] if run_program(look_up, 10, env, folder).returncode else None
