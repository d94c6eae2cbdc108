"""One attempt's sandbox: set it up, and wrap each step in it. `record.take_down` ends it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from routines_runner import engines
from routines_runner.engines.base import Invocation, home_in
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions
from routines_runner.repo.worktree import Worktree
from routines_runner.sandbox import (
    cache,
    checkout,
    diagnosis,
    engine_needs,
    environment,
    git_guard,
    home,
    login_reach,
    network,
    program_links,
    reach,
    record,
    runtime,
    tool_settings,
    wrappers,
)
from routines_runner.sandbox.launch import Command, Launcher
from routines_runner.sandbox.policy import Policy
from routines_runner.system.paths import expanded
from routines_runner.system.processes import Newcomers
from routines_runner.system.programs import PYTHON_STARTUP


class Sandbox:
    """The sandbox of one attempt.

    `env` is what the steps would get outside. `search_path` is the person's PATH, not the file's.
    """

    def __init__(
        self, plan: RunPlan, worktree: Worktree | None, env: Mapping[str, str], search_path: str
    ) -> None:
        routine = plan.routine
        options = routine.sandbox
        assert options
        self._plan = plan
        self._worktree = worktree
        self._env = env
        self._search_path = search_path
        self._directory = worktree.folder if worktree else plan.project.root
        self._engine_settings = _engine_settings(plan, worktree)
        read, write = reach.listed(options, self._directory)
        installed = runtime.find(search_path, untrusted=[self._directory, *write])

        own_home = record.home_of(plan)
        lent = home.copy_engine_files(own_home, routine.engine, env, plan.resume_session)
        self._login = home.login_in(own_home, lent)
        begun = record.begin(plan, lent)
        wrapped = self._wrapped_programs()
        linked = home.furnish(own_home, plan, env, wrapped)
        self._cache = cache.Access(plan, home.cache_in(own_home))
        tmp = Path(begun.temporary, "tmp")
        tmp.mkdir()

        hidden = reach.hidden(options, env)
        if routine.worktree:
            hidden += reach.checkout_of(plan.project)
        needed = [*linked, *self._named_files(), *_installations(wrapped)]
        links = program_links.on_path(search_path, hidden)
        implied = reach.implied(needed, search_path, list(links), hidden)
        mirrors = tool_settings.mirrors(routine.network, environment.persons_own(routine, env))
        self._policy = Policy(
            hidden=hidden,
            readable=[*implied, *git_guard.borrowed(plan.project, worktree), *read],
            writable=[own_home, tmp, *write],
            protected=self._protected(begun, write),
            links=[link for later in links.values() for link in later],
            hosts=[*routine.network, *mirrors],
            unix_sockets=options.unix_sockets,
            system_trust=bool(options.system_trust),
            host_loopback=bool(options.host_loopback),
        )
        self.variables = environment.variables(routine, env, own_home, tmp, self._cache.place)
        visible_path = reach.visible_path(env.get("PATH", os.defpath), hidden)
        self.variables["PATH"] = runtime.mechanism().furnish(tmp, visible_path)
        self._engines_folder = _engines_folder(plan, tmp)
        self._engine_variables = {
            name: value.format(kept=self._engines_folder, tmp=tmp)
            for name, value in engine_needs.NEEDS[routine.engine].env.items()
        }
        self.launcher = Launcher(installed, Path(begun.temporary), env)
        # These are about the latest step.
        self._unneeded_hosts: tuple[str, ...] = ()
        self._processes: Newcomers | None = None  # if they can outlive it
        self._left_running: list[str] = []

    def _wrapped_programs(self) -> list[Path]:
        """Return the programs that the engine's own starts, if that is a wrapper script."""
        engine = engines.ENGINES[self._plan.routine.engine]
        program = engine.find(self._plan.settings, self._search_path)
        if program is None:
            return []
        return wrappers.targets(Path(program), home_in(self._env))

    def admit_engine(self, program: Sequence[str]) -> list[str]:
        """Make the engine readable inside, and return the words that start it there."""
        self._check_engine_settings()
        words = [program[0]]
        for word in program[1:]:
            words.append(os.path.realpath(word) if word.startswith("/") else word)
        installed = [reach.installation(Path(word)) for word in words if word.startswith("/")]
        self._policy = replace(self._policy, readable=[*self._policy.readable, *installed])
        return words

    def _check_engine_settings(self) -> None:
        """Raise if an earlier step has redirected a file that the runner is about to read."""
        for file, target in self._engine_settings.items():
            now = Path(os.path.realpath(file))
            is_special = now.exists() and not now.is_file()
            if now != target or is_special:
                raise runtime.SandboxError(f"a link or a pipe was put in the place of {file}")

    def share_login(self) -> None:
        """Pass a renewed login on, from the run to its owner or the other way."""
        if self._login:
            self._login.share()

    def answer_renewal(self, *, may_renew: bool) -> None:
        """Let the waiting engine go on with its renewal, or make that fail before it is sent."""
        if may_renew and self._login:
            self._login.allow_renewal()
        self.launcher.give_leave(may_connect=may_renew)

    def login_out_of_reach(self, error: str) -> str | None:
        """Say what to do if a login that has failed inside is one that the sandbox withholds."""
        engine = engines.ENGINES[self._plan.routine.engine]
        if self._login and self._login.is_lost():
            file = engine_needs.NEEDS[engine.name].login
            return f"The run has removed its own copy of the login; have it leave ~/{file} alone."
        own_home = record.home_of(self._plan)
        if file := login_reach.file_with_another_login(engine.name, self._env, own_home):
            return f"The run has put a login in its own copy of ~/{file}; have it leave that alone."
        fix = login_reach.obstacle(engine.name, self._env, self.variables, error)
        program = engine.find(self._plan.settings, self._search_path)
        # The routine's own variables could make the program do anything, here outside.
        persons = environment.persons_own(self._plan.routine, self._env)
        if fix and program and engine.login(program, {**persons, "PATH": self._search_path}):
            return f"The login of {engine.name} does not reach the sandbox; {fix}."
        return None

    def wrap(self, step: Command, engine: Invocation | None) -> Command:
        """Return the command that runs a step inside. `engine` is given for the engine's step."""
        work = [self._directory]
        if self._worktree:
            work.append(self._worktree.private.resolve())
        if engine:
            needs = engine_needs.NEEDS[self._plan.routine.engine]
            policy = self._policy_for_engine(engine, work)
            step = replace(step, env={**step.env, **self._engine_variables, **engine.env})
            self._unneeded_hosts = (*needs.unneeded_hosts, *needs.renewal_hosts)
        else:
            policy = replace(self._policy, writable=[*self._policy.writable, *work])
            self._unneeded_hosts = ()
        policy, before = self._cache.open_to_next_step(policy)
        if not runtime.mechanism().has_own_processes:
            self._processes = Newcomers(self._plan.run.mark)
        return self.launcher.wrap(step, policy, before)

    def _policy_for_engine(self, engine: Invocation, work: list[Path]) -> Policy:
        """Return a policy that adds the engine's files and hosts, and keeps to `permissions`."""
        routine = self._plan.routine
        policy = replace(
            self._policy,
            readable=[*self._policy.readable, *reach.real(engine.files)],
            writable=[*self._policy.writable, self._engines_folder],
            hosts=[*self._policy.hosts, *engine_needs.hosts_of(routine.engine, self._env)],
            hosts_by_leave=engine_needs.NEEDS[routine.engine].renewal_hosts,
        )
        if routine.permissions is Permissions.READ_ONLY:
            return replace(
                policy, readable=[*policy.readable, *work], protected=[*policy.protected, *work]
            )
        return replace(policy, writable=[*policy.writable, *work])

    def finish_step(self, stopped: Outcome | None) -> list[str]:
        """End what the latest step has left running, and return the addresses that it was refused.

        Raises if it never started.
        """
        result = self.launcher.result()
        self._left_running = result.left_running
        if self._processes:
            self._left_running = self._processes.survivors()
            self._processes.end()
        if self._login:
            self._login.finish_step()
        unneeded = self._unneeded_hosts
        if result.started or stopped:
            return [one for one in result.refused if network.host_of(one) not in unneeded]
        if trouble := diagnosis.trouble(self._plan.settings, self._search_path):
            raise runtime.SandboxError(trouble)
        cause = result.error or "the log says why"
        raise runtime.SandboxError(f"the sandbox did not start: {cause}")

    def ended_with_step(self) -> list[str]:
        """Return the names of the processes that the latest step had left running."""
        return self._left_running

    def _named_files(self) -> Iterator[Path]:
        """Yield the files that the run's variables, keys and engine name."""
        routine = self._plan.routine
        root = self._plan.project.root
        yield from environment.named_paths(routine, self._env)
        yield from filter(Path.is_file, (root / expanded(name) for name in routine.mcp_config))
        yield Path(engines.__file__).parent  # which has Gemini CLI's policies
        yield PYTHON_STARTUP

    def _protected(self, begun: record.Record, write: list[Path]) -> list[Path]:
        """Return what stays read-only in the folders that can be written."""
        folders = write if self._worktree else [self._directory, *write]
        found = [self._directory / ".git"]
        if folders:
            settings = list(begun.settings_before or ())
            for folder in write:
                settings += checkout.settings_in(folder)
            found += checkout.protected(self._plan, self._search_path, folders, settings)
        return found


def _engines_folder(plan: RunPlan, tmp: Path) -> Path:
    """Return where the engine may keep sessions that cannot go to the person's home."""
    values = engine_needs.NEEDS[plan.routine.engine].env.values()
    if plan.is_disposable or not any("{kept}" in value for value in values):
        return tmp
    return cache.use(plan.project, plan.routine.name)


def _installations(programs: Sequence[Path]) -> Iterator[Path]:
    """Yield what must be readable to start each program by its path."""
    for program in programs:
        yield reach.installation(program)
        if program.is_symlink():
            yield program.parent


def _engine_settings(plan: RunPlan, worktree: Worktree | None) -> dict[Path, Path]:
    """Return the files that the runner reads to start the engine, with where each leads."""
    root = worktree.root if worktree else plan.project.root
    files = [root / expanded(name) for name in plan.routine.mcp_config]
    for folder in (root, root / plan.routine.cwd):
        files += [folder / ".claude/settings.json", folder / ".claude/settings.local.json"]
    return {file: Path(os.path.realpath(file)) for file in files}
