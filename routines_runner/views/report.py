"""An operation's result as data. Its sentences are written once, and each front end shows them."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Generic, TypeVar

from msgspec import Struct

from routines_runner.errors import RoutinesError, command

Result = TypeVar("Result", covariant=True)


class Action(Enum):
    """What a person can do next."""

    ACCEPT_A_PART = auto()
    APPROVE = auto()
    CANCEL = auto()
    FOLLOW = auto()
    LIFT_HOLD = auto()
    MEND = auto()
    PUT_BACK = auto()
    REPLY = auto()
    RESUME = auto()
    SEE_CHANGES = auto()
    SEE_GUIDANCE = auto()
    SHOW = auto()
    SKIP_VERIFY = auto()
    START_DAEMON = auto()


_COMMANDS = {
    Action.APPROVE: "approve {}",
    Action.CANCEL: "cancel {}",
    Action.FOLLOW: "logs {} -f",
    Action.LIFT_HOLD: "resume",
    Action.MEND: "reply {} --mend",
    Action.PUT_BACK: "reject {}",
    Action.REPLY: "reply {}",
    Action.RESUME: "resume",
    Action.SEE_CHANGES: "diff {}",
    Action.SEE_GUIDANCE: "memory {}",
    Action.SHOW: "show {}",
    Action.START_DAEMON: "daemon start",
}
# These are added to the command that was refused, so that its other options are not lost.
_OPTIONS = {Action.ACCEPT_A_PART: "--only", Action.SKIP_VERIFY: "--no-verify"}


class Step(Struct, frozen=True):
    """A next step. The terminal shows a command, a page shows a button, and MCP names a tool."""

    situation: str  # a sentence without its full stop, which must make sense alone
    advice: str  # how that sentence goes on, with {} for the command or the tool
    action: Action
    run: str = ""  # the run to act on
    name: str = ""  # its routine, where a command reads better with that than with the id
    item: str = ""

    @property
    def command(self) -> str:
        if option := _OPTIONS.get(self.action):
            return option
        subject = self.name or self.run
        words = [word.format(subject) for word in _COMMANDS[self.action].split()]
        if self.item:
            words += ["--item", self.item]
        return command(*words)

    def worded(self, means: str) -> str:
        """Return the whole sentence, with the command or the tool in its place."""
        return f"{self.situation}; {self.advice.replace('{}', means)}."

    def __str__(self) -> str:
        return self.worded(self.command)


class StepError(RoutinesError):
    """A refusal that has a next step. Its message is the terminal's."""

    def __init__(self, step: Step) -> None:
        super().__init__(str(step).removesuffix("."))
        self.step = step


Line = str | Step
Facts = dict[str, list[Line]]  # the lines under each label


class Report(Struct, Generic[Result], frozen=True):
    result: Result
    lines: Sequence[Line] = ()
    facts: Facts = {}
    warnings: Sequence[Line] = ()
    failed: bool = False  # something was done, but not all that was asked for

    @property
    def steps(self) -> list[Step]:
        lines = list(self.lines)
        for labelled in self.facts.values():
            lines += labelled
        lines += self.warnings
        return [line for line in lines if isinstance(line, Step)]

    def as_text(self, word: Callable[[Step], str]) -> str:
        """Return all that it says, with each step as `word` puts it."""

        def text(line: Line) -> str:
            return word(line) if isinstance(line, Step) else line

        texts = [text(line) for line in self.lines]
        for label, lines in self.facts.items():
            texts.append(f"{label}: {' '.join(map(text, lines))}")
        texts += map(text, self.warnings)
        return "\n".join(texts)
