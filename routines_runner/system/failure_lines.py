"""Pick the lines that say what failed out of a program's output. Its last line seldom does."""

import re

from routines_runner.system import known_secrets
from routines_runner.system.text import clean

_MOST_OF_A_SORT = 3
_LONGEST_LINE = 300


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_FAILED_TEST = _any_of(
    r"FAILED [^\s(]",  # pytest
    r"ERROR \S+\.py\b",
    r"(FAIL|ERROR): \w+ \(",  # unittest
    r"test \S+ .*\.\.\. FAILED$",  # Cargo
    r"--- FAIL: ",  # Go
    r"not ok \d",  # TAP
    r"✖ (?!failing tests|\d+ problem)",  # Node
    r"● .* \u203a ",  # Jest
    r"FAIL  \S+ > ",  # Vitest
)
_ERROR = _any_of(
    r"(?i:error|fatal|panic)(\[\w+\])?: \w",
    r"(E +)?[\w.]*(Error|Exception)( \[\w+\])?: ",  # Python and JavaScript
    r"\[?ERR_PNPM_",
    r"(npm (error|ERR!)|mise ERROR) ",
    r"error [A-Z]",  # Yarn 1
    r"\u00d7 |╰─▶ |cause: ",  # uv
    r"assertion .*failed",  # Rust
    r"\S+\.go:\d+(:\d+)?: ",
    r"\S+( -|:) (fatal )?error\b",  # C, TypeScript and mypy
    r".*: (command )?not found$",  # a shell
)
# What tools print after any failure. A line with no letter or digit is as useless.
_SIGN_OFF = _any_of(
    r"\W*$",
    r"Node\.js v\d",
    r"\[?ELIFECYCLE",
    r"npm (error|ERR!)( *$| A complete log| Run \"npm help| code | path | cwd )",
    r"mise ERROR (Run with --verbose|Version:)",
    r"error: (could not compile|test failed, to rerun)",
    r"error Command failed|info Visit ",
    r"FAIL$",
    r"(#|\u2139) duration_ms",
    r"g?make(\[\d+\])?: (\*\*\* \[|Leaving)",
    r"(hint|note): ",
)


class FailureLines:
    """Reads output as it comes, and keeps the first failed tests, the last error and the end."""

    def __init__(self) -> None:
        self._tests: list[str] = []
        self._error: list[str] = []  # its first lines
        self._is_in_error = False
        self._last_line = ""
        self._last_with_news = ""

    def add(self, text: str) -> None:
        """Take whole lines."""
        for line in map(str.strip, clean(text).splitlines()):
            self._read(line)

    def _read(self, line: str) -> None:
        if line:
            self._last_line = line
        if _SIGN_OFF.match(line):
            return
        self._last_with_news = line
        was_in_error = self._is_in_error
        self._is_in_error = False
        if _FAILED_TEST.match(line):
            _note(self._tests, line)
        elif _ERROR.match(line):
            if not was_in_error:
                self._error = []
            _note(self._error, line)
            self._is_in_error = True

    def lines(self) -> list[str]:
        """Return them, each at most once and cut to size."""
        found = list(self._tests)
        if len(found) <= 1:  # of several tests, the error may be any one's
            found += self._error
        if not found:
            found.append(self._last_with_news or self._last_line)
        elif self._last_line == self._last_with_news:
            found.append(self._last_line)
        return [_shortened(line) for line in dict.fromkeys(found) if line]

    def ahead_of(self, tail: str) -> str:
        """Return the end of the output, after those lines that came too early to be in it."""
        in_tail = " ".join(tail.split())
        missing = [line for line in self.lines() if line.removesuffix("…") not in in_tail]
        return "\n".join([*missing, "…", tail]) if missing else tail


def what_failed(output: str) -> str:
    """Return those lines of a whole output as one line."""
    reader = FailureLines()
    reader.add(output)
    return " ⏎ ".join(reader.lines())


def _note(lines: list[str], line: str) -> None:
    if len(lines) < _MOST_OF_A_SORT and line not in lines:
        lines.append(line)


def _shortened(line: str) -> str:
    line = " ".join(line.split())
    start = known_secrets.redactor().head(line, _LONGEST_LINE)
    return line if start == line else f"{start}…"
