"""The `allowed_tools` rules under which Claude Code would have let a denied call through."""

import re
import shlex
from collections.abc import Collection

from routines_runner.engines.reader import Event

_ANY_COMMAND = "Bash"
_HARMLESS_REDIRECT = re.compile(r"\d?>&\d|[\d&]?>\s*/dev/null")
# No narrower rule matches a command with an expansion, a redirect, a subshell or a loop.
_UNMATCHABLE = re.compile(r"[$`<>(){}]|\b(do|then)\s")
_SEPARATORS = ";&|\n"
_PLAIN_WORD = re.compile(r"[\w./=+-]+")
_OUTSIDE = re.compile(r"[/~]|(.*/)?\.\.(/|$)")
_NEED_NO_RULE = frozenset({"cd", "echo", "ls", "cat", "head", "tail", "grep", "wc", "true"})


def rules_for(denial: Event, allowed: Collection[str], directory: str) -> list[str]:
    """Only those that are not yet allowed, so none if `allowed_tools` cannot help."""
    rules = [denial["tool_name"]]
    if rules == [_ANY_COMMAND] and _ANY_COMMAND not in allowed:
        narrow = _command_rules(denial["tool_input"].get("command", ""), directory)
        rules = [rule for rule in narrow if rule not in allowed] or rules
    return [rule for rule in rules if rule not in allowed]


def _command_rules(line: str, directory: str) -> list[str]:
    rules = []
    for words in _simple_commands(line):
        if any(_OUTSIDE.match(word) and not word.startswith(directory) for word in words[1:]):
            return []
        program = next((n for n, word in enumerate(words) if "=" not in word), 0)
        prefix, rest = words[: program + 1], words[program + 1 :]
        if rest and re.fullmatch(r"[a-z]+(-[a-z]+)*", rest[0]):  # as in `git commit`
            prefix.append(rest[0])
        if not all(map(_PLAIN_WORD.fullmatch, prefix)):
            return []
        if words[0] not in _NEED_NO_RULE:
            rules.append(f"Bash({' '.join(prefix)} *)")
    return rules


def _simple_commands(line: str) -> list[list[str]]:
    """The words of each command in a list or pipeline. None if it is more than that."""
    line = _HARMLESS_REDIRECT.sub("", line)
    if _UNMATCHABLE.search(re.sub(r"""'[^']*'|"[^"$`]*\"""", "", line)):
        return []
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip(_SEPARATORS):
                commands[-1].append(word)
            else:
                commands.append([])
    except ValueError:  # an unclosed quote
        return []
    return [words for words in commands if words]
