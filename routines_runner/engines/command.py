"""A shell command in place of an agent."""

from collections.abc import Iterator
from pathlib import Path

from routines_runner.engines.base import Engine, Environment, Invocation
from routines_runner.engines.reader import Entry, Failure, Label, Reader, describe_exit
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan
from routines_runner.settings import Settings
from routines_runner.system import known_secrets
from routines_runner.system.text import clean

SHELL = "/bin/sh"
_ANSWER_CHARACTERS = 64_000
_CHARACTERS_WITH_REQUESTS = 500_000
_TOO_LONG = "The command asked for an action but printed over 500 KB, so nothing was taken."
ANSWER_IS_CUT = "its answer is only the last 64 KB of what it printed; the log has more"


class CommandReader(Reader):
    """Takes the end of what a command prints for its answer, but never cuts a request off."""

    def __init__(self, *, has_actions: bool) -> None:
        super().__init__()
        self._has_actions = has_actions
        self._has_asked = False
        self._has_lost_a_request = False

    def read(self, text: str) -> Iterator[Entry]:
        self.answer += clean(text)
        if self._has_actions and "<routine-action" in text:
            self._has_asked = True
        if self._has_asked and len(self.answer) > _CHARACTERS_WITH_REQUESTS:
            self._has_lost_a_request = True
        stays_whole = self._has_asked and not self._has_lost_a_request
        if len(self.answer) > _ANSWER_CHARACTERS and not stays_whole:
            self._drop_first_lines()
        yield Label.STDOUT, text

    def _drop_first_lines(self) -> None:
        cut = len(self.answer) - _ANSWER_CHARACTERS
        _, start = known_secrets.redactor().span_across(self.answer, cut)
        # A last line that is too long by itself still has the summary at its end.
        next_line = self.answer.find("\n", start - 1, -1) + 1
        self.answer = self.answer[next_line or start :]
        if ANSWER_IS_CUT not in self.warnings:
            self.warnings.append(ANSWER_IS_CUT)

    def failure(self, exit_code: int | None, stderr: str) -> Failure | None:
        if exit_code == 0:
            return Failure(Reason.ERROR, _TOO_LONG) if self._has_lost_a_request else None
        output = f"{self.answer}\n{stderr}"
        return Failure(Reason.ERROR, f"The command {describe_exit(exit_code, output)}")


class Command(Engine):
    name = "command"

    def invocation(self, plan: RunPlan, root: Path, env: Environment | None = None) -> Invocation:
        return Invocation(["-c", plan.routine.command or ""])

    def reader(self, plan: RunPlan, root: Path, env: Environment) -> Reader:
        return CommandReader(has_actions=bool(plan.routine.actions))

    def find(self, settings: Settings, search_path: str | None) -> str:
        return SHELL
