"""The narrowest `allowed_tools` rules under which Claude Code lets a call through."""

import re
from collections.abc import Collection
from itertools import takewhile
from urllib.parse import urlsplit

from routines_runner.engines.reader import Event
from routines_runner.engines.shell import redirects, simple_commands

_PLAIN_WORD = re.compile(r"[\w./=+@%~-]([\w./=+@%~:-]*[\w./=+@%~-])?")
_PLAIN_LINE = re.compile(r"[\w ./=+@%~;&|$<>-]{1,120}")  # as a rule, it needs no escapes
_OUTSIDE = re.compile(r"[/~]|(.*/)?\.\.(/|$)")
_READERS = frozenset({"cd", "ls", "cat", "head", "tail", "grep", "wc", "diff", "stat"})
_NEED_NO_RULE = _READERS | {"echo", "true"}
# Claude Code checks the paths that these are given, whatever rule names the command.
_PATH_CHECKED = _READERS | {"touch", "mkdir", "rm", "rmdir", "mv", "cp", "sed", "find", "tee"}
_PATH_RULES = {"Read": "Read", "Write": "Edit", "Edit": "Edit"}


def exact_rule(line: str) -> str:
    return "Bash({})".format(re.sub(r"[\\()]", r"\\\g<0>", line))


def rules_for(denial: Event, allowed: Collection[str], directory: str) -> list[str]:
    """Only those that are not yet allowed, so none if `allowed_tools` cannot help."""
    tool = denial["tool_name"]
    if tool in allowed:
        return []
    narrow = _narrow_rules(tool, denial["tool_input"], directory)
    return [rule for rule in narrow if rule not in allowed] or [tool]


def _narrow_rules(tool: str, arguments: Event, directory: str) -> list[str]:
    if tool == "Bash":
        return _line_rules(arguments.get("command", ""), directory)
    if tool == "WebFetch" and (host := urlsplit(arguments.get("url", "")).hostname):
        return [f"WebFetch(domain:{host})"]
    if tool == "Skill" and _PLAIN_WORD.fullmatch(skill := arguments.get("skill", "")):
        return [f"Skill({skill})"]
    return _path_rules(_PATH_RULES[tool], [arguments["file_path"]]) if tool in _PATH_RULES else []


def _path_rules(tool: str, paths: list[str]) -> list[str]:
    if not all(_PLAIN_WORD.fullmatch(path) and path.startswith(("/", "~/")) for path in paths):
        return []
    return [f"{tool}({re.sub('^/', '//', path.rstrip('/'))})" for path in paths]


def _line_rules(line: str, directory: str) -> list[str]:
    if not (commands := simple_commands(line)):
        fits = _PLAIN_LINE.fullmatch(line) and not any(map(_OUTSIDE.match, line.split()[1:]))
        has_parts = redirects(line) and re.search(r"[;|]|&&", line)  # each is checked by itself
        return [exact_rule(line)] if fits and not has_parts else []
    programs = {c.split()[0] for c in commands if c not in ("cd .", f"cd {directory}")}
    if {"cd", "git"} <= programs:  # no narrow rule lets git run in another folder
        return []
    rules = []
    for words in map(str.split, commands):
        outside = [w for w in words[1:] if _OUTSIDE.match(w) and not w.startswith(directory)]
        if outside and words[0] in _PATH_CHECKED:
            needed = _path_rules("Read", outside) if words[0] in _READERS else []
        elif words[0] in _NEED_NO_RULE:
            continue
        else:
            needed = _command_rules(words, directory)
        if not needed:
            return []
        rules += needed
    return rules


def _command_rules(words: list[str], directory: str) -> list[str]:
    """The command itself, up to free text or a worktree's path, which the next run will change."""
    fixed = list(takewhile(lambda w: _PLAIN_WORD.fullmatch(w) and directory not in w, words))
    if all("=" in word for word in fixed):
        return []
    return [f"Bash({' '.join(fixed if fixed == words else [*fixed, '*'])})"]
