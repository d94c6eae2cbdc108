"""The narrowest `allowed_tools` rules under which Claude Code lets a call through."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from routines_runner.engines.reader import Event
from routines_runner.engines.shell import (
    GIT_EDITS,
    SHELLS,
    AllowedCommands,
    redirects,
    simple_commands,
)

_PLAIN_WORD = re.compile(r"[\w./=+@%~-]([\w./=+@%~:-]*[\w./=+@%~-])?")
_PLAIN_LINE = re.compile(r"[\w ./=+@%~;&|$<>-]{1,120}")  # as a rule, it needs no escapes
_OUTSIDE = re.compile(r"[/~]|(.*/)?\.\.(/|$)")
_READERS = frozenset({"cd", "ls", "cat", "head", "tail", "grep", "wc", "diff", "stat"})
_NEED_NO_RULE = _READERS | {"echo", "true"}
# Claude Code checks the paths that these are given, whatever rule names the command.
_PATH_CHECKED = _READERS | {"touch", "mkdir", "rm", "rmdir", "mv", "cp", "sed", "find", "tee"}
_PATH_RULES = {"Read": "Read", "Write": "Edit", "Edit": "Edit"}
_NEVER_WHOLE = frozenset({"Bash", "NotebookEdit", *_PATH_RULES})
# What these do depends on the next word: a subcommand, a script or an address.
_NEED_A_NEXT_WORD = SHELLS.union(
    ("python", "node", "deno", "ruby", "perl", "php", "java", "awk", "sed", "find"),
    ("env", "sudo", "xargs", "timeout", "time", "nohup", "eval", "exec", "run", "dlx"),
    ("npm", "npx", "pnpm", "yarn", "bun", "uv", "uvx", "pip", "pipx", "poetry", "cargo", "go"),
    ("make", "just", "mise", "bundle", "mvn", "gradle", "gradlew", "dotnet", "docker", "compose"),
    ("git", "gh", "pr", "issue", "api", "repo", "release", "aws", "gcloud", "kubectl", "terraform"),
    ("curl", "wget", "ssh", "scp", "rsync", "rm", "kill"),
)


def rules_allowing(commands: AllowedCommands) -> list[str]:
    lines = [*commands.exact, *(f"{start} *" for start in commands.with_arguments)]
    return [_exact_rule(line) for line in lines]


def rules_guarding(commands: AllowedCommands) -> list[str]:
    """Return deny rules that keep git out of `.claude`, which the CLI guards only from edits."""
    return [f"Bash({start} *.claude*)" for start in commands.with_arguments if start in GIT_EDITS]


def _exact_rule(line: str) -> str:
    """Return the rule that allows this very command line."""
    return "Bash({})".format(re.sub(r"[\\()]", r"\\\g<0>", line))


def rules_for(denial: Event, allowed: Collection[str], directory: str) -> list[str]:
    """Return the rules to add for a denied call. None allows every command, or every file."""
    tool = denial["tool_name"]
    narrow = _narrow_rules(tool, denial["tool_input"], directory)
    missing = [rule for rule in narrow if rule not in allowed]
    if missing or tool in _NEVER_WHOLE:
        return missing
    return [tool]


def _narrow_rules(tool: str, arguments: Event, directory: str) -> list[str]:
    """Return rules that allow the call but not the whole tool. There may be none."""
    if tool == "Bash":
        return _line_rules(arguments.get("command", ""), directory)
    if tool == "WebFetch":
        host = urlsplit(arguments.get("url", "")).hostname
        return [f"WebFetch(domain:{host})"] if host else []
    if tool == "Skill":
        skill = arguments.get("skill", "")
        return [f"Skill({skill})"] if _PLAIN_WORD.fullmatch(skill) else []
    if tool in _PATH_RULES:
        return _path_rules(_PATH_RULES[tool], [arguments["file_path"]])
    return []


def _path_rules(tool: str, paths: list[str]) -> list[str]:
    """Return a rule for each path, or none unless all are plain and absolute."""
    rules = []
    for path in paths:
        if not _PLAIN_WORD.fullmatch(path) or not path.startswith(("/", "~/")):
            return []
        spelled = re.sub("^/", "//", path.rstrip("/"))  # one slash means the project's folder
        rules.append(f"{tool}({spelled})")
    return rules


def _line_rules(line: str, directory: str) -> list[str]:
    """Return rules for the commands of a shell line, or none unless each can have one."""
    commands = simple_commands(line)
    if not commands:
        return [_exact_rule(line)] if _fits_one_rule(line) else []
    if _runs_git_elsewhere(commands, directory):  # which no narrow rule allows
        return []
    rules = []
    for command in commands:
        words = command.split()
        program = words[0]
        outside = [word for word in words[1:] if _is_outside(word, directory)]
        if outside and program in _READERS:
            needed = _path_rules("Read", outside)
        elif outside and program in _PATH_CHECKED:
            return []
        elif program in _NEED_NO_RULE:
            continue
        else:
            needed = _command_rules(words, directory)
        if not needed:
            return []
        rules += needed
    return rules


def _fits_one_rule(line: str) -> bool:
    """Return whether an exact rule would allow a line that cannot be taken apart."""
    if not _PLAIN_LINE.fullmatch(line):
        return False
    if any(_OUTSIDE.match(word) for word in line.split()[1:]):
        return False
    # Claude Code checks each part of a line with a redirect by itself.
    has_parts = re.search(r"[;|]|&&", line) is not None
    return not (has_parts and redirects(line))


def _runs_git_elsewhere(commands: list[str], directory: str) -> bool:
    staying = ("cd .", f"cd {directory}")
    programs = {command.split()[0] for command in commands if command not in staying}
    return {"cd", "git"} <= programs


def _is_outside(word: str, directory: str) -> bool:
    return _OUTSIDE.match(word) is not None and not word.startswith(directory)


def _command_rules(words: list[str], directory: str) -> list[str]:
    """Return a rule with the words that say what a command does, and `*` for its arguments.

    There is none if such a word is free text or a worktree's path, which the next run changes.
    """
    for count, word in enumerate(words, 1):
        if not _PLAIN_WORD.fullmatch(word) or directory in word:
            return []
        if not _says_too_little(words[:count], words[count:]):
            return [f"Bash({' '.join(words[:count])} *)"]
    return [f"Bash({' '.join(words)})"]


def _says_too_little(words: list[str], rest: list[str]) -> bool:
    """Whether a rule that ends after these words would allow nearly anything."""
    *before, last = words
    program = last.rpartition("/")[2].rstrip("0123456789.")
    if program in _NEED_A_NEXT_WORD or last.startswith("-") or "=" in last or last.isdecimal():
        return True
    # It may be an option's value, as in `git -C sub fetch`.
    follows_an_option = bool(before) and before[-1].startswith("-") and before[-1] != "-m"
    return follows_an_option and any(not word.startswith("-") for word in rest)
