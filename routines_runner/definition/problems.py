"""An error or warning about a routine's file, and the line that it is on."""

from enum import StrEnum

from msgspec import Struct

from routines_runner.system.text import clean

_LONGEST_MESSAGE = 400


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Problem(Struct, frozen=True):
    """An error or a warning. Its message reads "what is wrong; what would be right"."""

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
        return self._problem(Level.ERROR, message)

    def warning(self, message: str) -> Problem:
        return self._problem(Level.WARNING, message)

    def _problem(self, level: Level, message: str) -> Problem:
        # A message quotes the file, which may hold anything. Its end says what to do, so it stays.
        message = " ".join(clean(message).split())
        if len(message) > _LONGEST_MESSAGE:
            half = _LONGEST_MESSAGE // 2
            message = f"{message[:half]}…{message[-half:]}"
        return Problem(self.file, self.line, level, message)
