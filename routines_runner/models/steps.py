"""A next step as data, so that no sentence has a command baked in where a page has a button."""

from enum import Enum, auto

from msgspec import Struct

from routines_runner.errors import RoutinesError, UsageError, command


class Action(Enum):
    """What a person can do next."""

    ACCEPT = auto()
    ACCEPT_A_PART = auto()
    APPROVE = auto()
    APPROVE_GUIDANCE = auto()
    CANCEL = auto()
    DISABLE = auto()
    DROP_THE_QUEUE = auto()
    ENABLE = auto()
    FOLLOW = auto()
    LIFT_HOLD = auto()
    MEND = auto()
    PUT_BACK = auto()
    REPLY = auto()
    RESUME = auto()
    SEE_CHANGES = auto()
    SEE_GUIDANCE = auto()
    SEE_HISTORY = auto()
    SEE_INBOX = auto()
    SEE_LOG = auto()
    SEE_ROUTINES = auto()
    SHOW = auto()
    SKIP_VERIFY = auto()
    START_DAEMON = auto()
    TRIGGER = auto()
    TRY = auto()


_COMMANDS = {
    Action.ACCEPT: "accept {}",
    Action.APPROVE: "approve {}",
    Action.APPROVE_GUIDANCE: "memory {} --approve",
    Action.CANCEL: "cancel {}",
    Action.DISABLE: "disable {}",
    Action.DROP_THE_QUEUE: "cancel {}",
    Action.ENABLE: "enable {}",
    Action.FOLLOW: "logs {} -f",
    Action.LIFT_HOLD: "resume",
    Action.MEND: "reply {} --mend",
    Action.PUT_BACK: "reject {}",
    Action.REPLY: "reply {}",
    Action.RESUME: "resume",
    Action.SEE_CHANGES: "diff {}",
    Action.SEE_GUIDANCE: "memory {}",
    Action.SEE_HISTORY: "history",
    Action.SEE_INBOX: "inbox",
    Action.SEE_LOG: "logs {}",
    Action.SEE_ROUTINES: "list",
    Action.SHOW: "show {}",
    Action.START_DAEMON: "daemon start",
    Action.TRIGGER: "trigger {}",
    Action.TRY: "try {}",
}
# These are added to the command that was refused, so that its other options are not lost.
_OPTIONS = {Action.ACCEPT_A_PART: "--only", Action.SKIP_VERIFY: "--no-verify"}


class Step(Struct, frozen=True):
    """A next step. The terminal shows a command, a page shows a button, and MCP names a tool."""

    situation: str  # a sentence without its full stop, which must make sense alone; or nothing
    advice: str  # its rest or, with a capital, the next one; {} is for the command or the tool
    action: Action
    run: str = ""  # the run to act on
    name: str = ""  # its routine, where a command reads better with that than with the id
    item: str = ""
    options: tuple[str, ...] = ()  # of the command
    project: str = ""  # set if the step is taken on the routine's own page

    @property
    def command(self) -> str:
        if option := _OPTIONS.get(self.action):
            return option
        subject = self.name or self.run
        words = [word.format(subject) for word in _COMMANDS[self.action].split()]
        if self.item:
            words += ["--item", self.item]
        return command(*words, *self.options)

    def worded(self, means: str) -> str:
        """Return the whole sentence, with the command or the tool in its place."""
        advice = self.advice.replace("{}", means)
        if not self.situation:
            return f"{advice}."
        joint = "." if self.advice[0].isupper() else ";"
        return f"{self.situation}{joint} {advice}."

    @property
    def clause(self) -> str:
        """The terminal's sentence without its full stop."""
        return str(self).removesuffix(".")

    def __str__(self) -> str:
        return self.worded(self.command)


class StepError(RoutinesError):
    """A refusal that has a next step. Its message is the terminal's."""

    def __init__(self, step: Step) -> None:
        super().__init__(step.clause)
        self.step = step


class UsageStepError(StepError, UsageError):
    """Wrong usage that has a next step."""


def cause_of(error: Exception) -> str:
    """Return an error's message without the command of its next step, for a page."""
    return error.step.situation if isinstance(error, StepError) else str(error)


def not_in_the_inbox(cause: str, advice: str = "{} lists them") -> UsageStepError:
    """Return the refusal for an entry that is not there, or no longer."""
    return UsageStepError(Step(cause, advice, Action.SEE_INBOX))


Line = str | Step


def without_advice(line: Line) -> str:
    """Return what a line says besides its next step, for a page or for a text that is stored."""
    if isinstance(line, str):
        return line
    return f"{line.situation}." if line.situation else ""
