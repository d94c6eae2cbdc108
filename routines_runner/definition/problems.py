from enum import StrEnum

from msgspec import Struct


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Problem(Struct, frozen=True):
    """The message reads "what is wrong; what would be right"."""

    file: str
    line: int
    level: Level
    message: str

    def __str__(self) -> str:
        label = "warning: " if self.level is Level.WARNING else ""
        return f"{self.file}:{self.line}: {label}{self.message}"


class Place(Struct, frozen=True):
    file: str
    line: int = 1

    def error(self, message: str) -> Problem:
        return Problem(self.file, self.line, Level.ERROR, message)

    def warning(self, message: str) -> Problem:
        return Problem(self.file, self.line, Level.WARNING, message)
