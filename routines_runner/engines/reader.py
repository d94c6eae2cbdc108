"""Turn an engine's output into log lines, an answer, usage and a failure."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.plan import RunPlan, Usage
from routines_runner.models.routine import Permissions
from routines_runner.models.runs import Reason
from routines_runner.system.text import last_line

if TYPE_CHECKING:
    from routines_runner.engines.base import Engine

Event = dict[str, Any]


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
        self.usage = replace(self.usage, **usage)


class EventReader(Reader):
    """Reads a CLI that prints one JSON object a line."""

    def __init__(self, engine: "Engine", plan: RunPlan) -> None:
        super().__init__()
        self.engine, self.plan = engine, plan
        self._started = False

    def read(self, text: str) -> Iterator[Entry]:
        for line in filter(str.strip, text.split("\n")):
            try:
                # Unlike msgspec, this takes the half of a surrogate pair that cut text can end in.
                yield from self.handle(json.loads(line))
                self._started = True
            except (ValueError, LookupError, TypeError, AttributeError):
                yield Kind.STDOUT, line  # a stray line, or a shape that a newer CLI has changed

    @abstractmethod
    def handle(self, event: Event) -> Iterator[Entry]: ...

    def begin(self, session_id: str, model: str | None) -> Entry:
        self.record(session_id=session_id, model=model)
        return Kind.NOTE, f"Session {session_id}, with {model or 'the default model'}."

    def needs(self, level: Permissions, tool: str) -> None:
        """Note a denial that only a higher level would lift."""
        self.remedies.append(f"{tool} needs `permissions: {level}`")

    def login_failed(self, message: str) -> Failure:
        cause = message.strip().rstrip(".")
        return Failure(Reason.AUTH, f"The login failed ({cause}); {self.engine.how_to_log_in}.")

    def crashed(self, exit_code: int | None, stderr: str) -> Failure:
        """With no event printed, it refused its flags or files, and would do so again."""
        refused = not self._started and (exit_code or 0) > 0
        how = describe_exit(exit_code, stderr) if exit_code else "ended without a result"
        return Failure(Reason.ERROR, f"`{self.engine.name}` {how}", permanent=refused)


def is_permanent(status: int | None) -> bool:
    """Whether a request that got this HTTP status would get it again."""
    return status is not None and 400 <= status < 500 and status not in (408, 409, 429, 499)


def describe_call(tool: str, arguments: Any) -> Entry:
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return Kind.TOOL, f"{tool} {command or json.dumps(arguments, ensure_ascii=False)}"


def describe_exit(exit_code: int | None, output: str) -> str:
    killed = exit_code is not None and exit_code < 0
    how = f"was killed by signal {-(exit_code or 0)}" if killed else f"exited with {exit_code}"
    return f"{how}: {line}" if (line := last_line(output)) else how
