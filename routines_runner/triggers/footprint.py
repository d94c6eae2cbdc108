"""Which files a run wrote. The system does not say, so this reads its commands and tool calls."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise
from pathlib import Path

from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.run import log

_LOG_BYTES = 4_000_000
_SCRIPT_BYTES = 100_000
_TOOL_LINE = re.compile(r"^\d\d:\d\d:\d\d tool +(?:\w*(?:[Bb]ash|shell|command) )?(.*)", re.M)
_TOOL_CALL = re.compile(r"([\w.-]+) (\{.*\})")
_READING_TOOL = re.compile(r"read|grep|glob|list|search|fetch|todo", re.IGNORECASE)
_PATH_ARGUMENT = re.compile(r'"\w*(?:path|file)\w*": ?"([^"]+)"', re.IGNORECASE)
_SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
_VARIABLE = re.compile(r"\$\{[^{}]*\}|\$\w+")
_WORD = re.compile(r"[$*?./-]{0,9}\w[\w$*?./-]*")
_OPERATORS = ";&|()<>\n"
_PREAMBLE = re.compile(r"if|then|elif|else|while|until|do|!|\{|\w+=.*")
_WRITES_NOTHING = re.compile(
    r"(for|done|fi|\}|read|cd|set|exit|true|false|:|test|\[|echo|printf|date|sleep|basename|cat|ls"
    r"|grep|rg|head|tail|wc|cut|tr|diff|jq|git (status|log|diff|show))(\s.*)?",
    re.DOTALL,
)
_SHELL_IN_A_SHELL = re.compile(r"[\w/]*sh -l?c ")  # as Codex shows every command
_WRITE_WHAT_THEY_NAME = ("touch", "mkdir", "rm", "tee", "sed")


class Footprint:
    def __init__(self, root: Path, run: Run, routine: Routine | None) -> None:
        self._root = root
        self._given = {
            "ROUTINE_PAYLOAD": (run.request.payload or "").split("\n"),
            "ROUTINE_ITEM": [run.item_id],
        }
        self._targets: set[str] = set()  # what it wrote to, or gave to a program that may write
        self._mentions: set[str] = set()  # what could have got there through a variable or a pipe
        self._indirect = False
        self.uncertain = False  # it ran something that may write files that it does not name
        if routine and routine.command:
            self._read_shell(routine.command)
        for line in _TOOL_LINE.findall(log.read_end(run, _LOG_BYTES)):
            if not (call := _TOOL_CALL.fullmatch(line)):
                self._read_shell(line)
            elif not _READING_TOOL.search(call[1]):
                paths = _PATH_ARGUMENT.findall(call[2])
                self._targets.update(paths)
                self.uncertain |= not paths

    def covers(self, path: str, *, is_new: bool) -> bool:
        """A wildcard, a folder and the payload stand only for files that were there already."""
        file = self._root / path
        if any(_names(target, file) for target in self._targets):
            return True
        if is_new:
            return False
        words = self._targets | self._mentions if self._indirect else self._targets
        variables = [variable for variable, paths in self._given.items() if path in paths]
        if any(variable in word for variable in variables for word in words):
            return True
        places = [file, *(self._root / folder for folder in Path(path).parents)]
        return "." in words or any(_fits(word, place) for word in words for place in places)

    def _read_shell(self, command: str) -> None:
        for words, outputs in _simple_commands(command):
            program, *arguments = list(dropwhile(_PREAMBLE.fullmatch, words)) or [":"]
            self._mentions.update(words, _WORD.findall(" ".join(words)))
            whole = " ".join([program, *arguments])
            if _SHELL_IN_A_SHELL.match(whole):
                self._read_shell(" ".join(arguments[1:2]))
            elif not _WRITES_NOTHING.fullmatch(whole):
                self.uncertain |= program not in _WRITE_WHAT_THEY_NAME
                self._indirect |= program == "xargs"
                scripts = map(self._script, [program, *arguments])
                outputs += [*arguments, *_WORD.findall(" ".join([*arguments, *scripts]))]
            self._targets.update(outputs)
            self._indirect |= any(map(_VARIABLE.fullmatch, outputs))
        self.uncertain |= self._indirect

    def _script(self, word: str) -> str:
        with suppress(OSError, ValueError):
            file = self._root / word
            is_script = file.suffix in (".sh", ".py", ".js") or word.startswith("./")
            if is_script and file.is_file() and file.stat().st_size <= _SCRIPT_BYTES:
                return file.read_text()
        return ""


def _simple_commands(command: str) -> Iterator[tuple[list[str], list[str]]]:
    """The words of each, and the files that its output is redirected to."""
    # A substitution is part of a word, and a command of its own too.
    inner = [found.strip("$()`") for found in _SUBSTITUTION.findall(command)]
    flat = _SUBSTITUTION.sub("${_}", command)
    lexer = shlex.shlex("\n".join([flat, *inner]), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an open quote, as in one line of several
        tokens = command.split()
    words, outputs = list[str](), list[str]()
    for before, token in pairwise([";", *filter(None, tokens), ";"]):
        if token.strip(_OPERATORS):
            redirected = ">" in before and not before.strip(_OPERATORS)
            (outputs if redirected else words).append(token)
        elif not {"<", ">"} & set(token):
            yield words, outputs
            words, outputs = [], []


def _names(word: str, file: Path) -> bool:
    """Whether it is the file's path, or a template for it such as `inbox/re-$id.md`."""
    if str(file).endswith("/" + word.removeprefix("./").removeprefix("/")):
        return True
    name = _VARIABLE.sub("", word.rpartition("/")[2])
    return bool(name) and "$" in word and _fits(_VARIABLE.sub("*", word), file)


def _fits(pattern: str, place: Path) -> bool:
    return fnmatchcase(str(place), "*/" + pattern.removeprefix("./").strip("/"))
