"""How a workspace starts its steps: as they are, or in the sandbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from routines_runner.engines.base import Invocation
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan
from routines_runner.repo.worktree import Worktree
from routines_runner.sandbox import network
from routines_runner.sandbox.launch import Command
from routines_runner.sandbox.steps import Sandbox


class Enclosure:
    """Starts each step as it is, with all that its owner can reach."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)  # as the steps see them

    def admit_engine(self, program: Sequence[str]) -> list[str]:
        """Return the words that start the engine inside."""
        return list(program)

    def command(self, argv: Sequence[str], cwd: Path, engine: Invocation | None) -> Command:
        """Return the command that runs a step. `engine` is given for the engine's own."""
        return Command(argv, self.variables | (engine.env if engine else {}), cwd)

    def after_step(self, stopped: Outcome | None) -> list[str]:
        """Return lines for the log about what the step has met. Raises if it never started."""
        return []

    def advice(self) -> str | None:
        """Return a warning about what the steps were kept from."""
        return None


class Sandboxed(Enclosure):
    def __init__(
        self, plan: RunPlan, worktree: Worktree | None, env: Mapping[str, str], search_path: str
    ) -> None:
        self._routine = plan.routine
        self._sandbox = Sandbox(plan, worktree, env, search_path)
        self._refused: list[str] = []  # addresses
        super().__init__(self._sandbox.variables)

    def admit_engine(self, program: Sequence[str]) -> list[str]:
        return self._sandbox.admit_engine(program)

    def command(self, argv: Sequence[str], cwd: Path, engine: Invocation | None) -> Command:
        return self._sandbox.wrap(argv, cwd, engine)

    def after_step(self, stopped: Outcome | None) -> list[str]:
        refused = self._sandbox.review_step(stopped)
        self._refused += refused
        return [f"The sandbox refused a connection to {address}." for address in refused]

    def advice(self) -> str | None:
        return network.advice(self._routine, self._refused)
