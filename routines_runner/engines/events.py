"""Reading a CLI that prints one JSON object a line."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from routines_runner.engines.base import Engine, Entry, Failure, Kind, Reader, describe_exit
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Permissions
from routines_runner.models.runs import Reason

Event = dict[str, Any]


class EventReader(Reader):
    def __init__(self, engine: Engine, plan: RunPlan) -> None:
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
