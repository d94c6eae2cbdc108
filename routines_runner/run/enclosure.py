"""How far an attempt's steps can reach: as far as their owner, or only within the sandbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from routines_runner.engines.base import Invocation
from routines_runner.errors import UsageError
from routines_runner.models.outcomes import Outcome, Reason
from routines_runner.models.plan import RunPlan
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.work import Start
from routines_runner.repo import owners_setup, private_git
from routines_runner.repo.worktree import Worktree
from routines_runner.sandbox import (
    git_guard,
    git_settings,
    network,
    record,
    refusals,
    withheld_logins,
)
from routines_runner.sandbox.engine_needs import NEEDS
from routines_runner.sandbox.launch import Command
from routines_runner.sandbox.steps import Sandbox


class Enclosure:
    """Starts each step as it is, with all that its owner can reach."""

    variables: dict[str, str]  # as the steps see them, once it is open

    # For a worktree.

    def worktree(self, project: Project, name: str) -> Worktree:
        """Return the worktree of that name, as the runner's own git may use it."""
        return Worktree(project, name)

    def reviewed_commit(self, start: Start) -> str | None:
        """Return the only commit that may name servers for submodules and large files, if any."""
        return None

    def lend_git(self, worktree: Worktree) -> None:
        """Give the steps a git directory of their own."""
        owners_setup.lend(worktree)

    def moved_refs(self, worktree: Worktree) -> dict[str, str]:
        """Return the refs that the steps have moved in that directory."""
        moved = private_git.moved_refs(worktree)
        owners_setup.pass_on_remote_news(worktree, moved)
        return moved

    # For the steps.

    def open(
        self, plan: RunPlan, worktree: Worktree | None, env: Mapping[str, str], search_path: str
    ) -> None:
        """Make it ready for the first step. `env` is what that would get outside a sandbox."""
        self.variables = dict(env)

    def admit_engine(self, program: Sequence[str]) -> list[str]:
        """Return the words that start the engine inside."""
        return list(program)

    def command(self, argv: Sequence[str], cwd: Path, engine: Invocation | None) -> Command:
        """Return the command that runs a step. `engine` is given for the engine's own."""
        return Command(argv, self.variables | (engine.env if engine else {}), cwd)

    def share_login(self) -> None:
        """Keep the steps' login in step with their owner's, if it is a copy."""

    def asks_to_renew(self) -> bool:
        """Return whether the engine is waiting for leave to renew that copy."""
        return False

    def answer_renewal(self, *, may_renew: bool) -> None:
        """Let the engine go on with that renewal, or make it fail before it is sent."""

    def login_out_of_reach(self, error: str) -> str | None:
        """Say what to do if the engine's login has failed only because it is withheld."""
        return None

    def after_step(self, stopped: Outcome | None) -> list[str]:
        """Return lines for the log about what the step has met. Raises if it never started."""
        return []

    def ended_with_step(self) -> list[str]:
        """Return the names of the processes that it has ended together with the latest step."""
        return []

    def advice(self, outcome: Outcome) -> str | None:
        """Return a warning about what the steps were kept from."""
        return None

    def take_down(self, plan: RunPlan) -> str | None:
        """Clear away what `open` set up, perhaps in another process. Return a warning, if any."""
        return None

    # For `open`, whose session is never enclosed.

    def check_session(self, engine: str, worktree: Worktree | None) -> None:
        """Raise if a person cannot safely carry on with a run's session."""


class Sandboxed(Enclosure):
    """Starts each step in the sandbox, and trusts nothing that was written there."""

    _sandbox: Sandbox  # once it is open

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._refused: list[str] = []  # addresses
        self._about_logins: str | None = None

    def worktree(self, project: Project, name: str) -> Worktree:
        return git_settings.for_outside(Worktree(project, name))

    def reviewed_commit(self, start: Start) -> str:
        return start.on_base

    def lend_git(self, worktree: Worktree) -> None:
        private_git.lend(worktree, private_git.PUBLIC_REFS)

    def moved_refs(self, worktree: Worktree) -> dict[str, str]:
        git_guard.disarm(worktree)
        return private_git.moved_refs(worktree)

    def open(
        self, plan: RunPlan, worktree: Worktree | None, env: Mapping[str, str], search_path: str
    ) -> None:
        self._sandbox = Sandbox(plan, worktree, env, search_path)
        self.variables = dict(self._sandbox.variables)
        self._about_logins = withheld_logins.advice(self._routine, env)

    def admit_engine(self, program: Sequence[str]) -> list[str]:
        return self._sandbox.admit_engine(program)

    def command(self, argv: Sequence[str], cwd: Path, engine: Invocation | None) -> Command:
        return self._sandbox.wrap(Command(argv, self.variables, cwd), engine)

    def share_login(self) -> None:
        self._sandbox.share_login()

    def asks_to_renew(self) -> bool:
        return self._sandbox.launcher.awaits_leave()

    def answer_renewal(self, *, may_renew: bool) -> None:
        self._sandbox.answer_renewal(may_renew=may_renew)

    def login_out_of_reach(self, error: str) -> str | None:
        return self._sandbox.login_out_of_reach(error)

    def after_step(self, stopped: Outcome | None) -> list[str]:
        refused = self._sandbox.finish_step(stopped)
        self._refused += refused
        return [f"The sandbox refused a connection to {address}." for address in refused]

    def ended_with_step(self) -> list[str]:
        return self._sandbox.ended_with_step()

    def advice(self, outcome: Outcome) -> str | None:
        if refusal := network.advice(self._routine, self._refused):
            return refusal
        about_logins = self._about_logins if outcome.reason is Reason.SETUP else None
        return refusals.advice(self._routine, outcome) or about_logins

    def take_down(self, plan: RunPlan) -> str | None:
        return record.take_down(plan)

    def check_session(self, engine: str, worktree: Worktree | None) -> None:
        if NEEDS[engine].sessions is None:
            raise UsageError(f"{engine} keeps this session inside the sandbox; read the log")
        if worktree and worktree.private.exists():
            raise UsageError(
                "a session opens outside the sandbox, and would obey the settings in "
                f"{worktree.folder}; take what you need from there, and run `routines gc --force`"
            )


def enclosure_of(routine: Routine | None) -> Enclosure:
    """Return a routine's enclosure. None stands for one whose file has gone."""
    if routine and routine.sandbox:
        return Sandboxed(routine)
    return Enclosure()
