"""Errors that a person is expected to meet. Each message names the cause and the fix."""

import difflib
import shlex
from collections.abc import Iterable

# What reading other people's JSON can raise. Bytes that are not UTF-8 give a ValueError too.
JSON_ERRORS = (ValueError, RecursionError)


class RoutinesError(Exception):
    """A failure whose message is shown as it is, without a traceback."""

    exit_code = 1


class UsageError(RoutinesError):
    """Wrong usage, an unknown name or an invalid routine."""

    exit_code = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a suggestion to end a message with, or nothing when no known word is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if not close:
        return ""
    return f"; did you mean '{by_folded[close[0]]}'?"


def command(*words: str) -> str:
    """Return a `routines` command for a message, quoted so that it can be pasted into a shell."""
    return f"`routines {shlex.join(words)}`"


class TooLargeError(UsageError):
    """A request's body or text is over its limit."""


class TooManyError(RoutinesError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnreachableError(RoutinesError):
    """A request never got to its service."""


class SilenceError(RoutinesError):
    """A service did not answer in time. It may have carried the request out."""


class StoreError(RoutinesError):
    """The state file cannot be used."""
