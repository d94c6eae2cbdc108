"""One use of a tool by an agent, whichever engine it was."""

from msgspec import Struct


class ToolCall(Struct, frozen=True, omit_defaults=True):
    tool: str  # as its engine names it
    arguments: str  # as the log shows them
    runs_a_shell: bool = False  # so `arguments` is a command
    edited: tuple[str, ...] = ()  # the paths that an editing tool was given

    def __str__(self) -> str:
        return f"{self.tool} {self.arguments}"
