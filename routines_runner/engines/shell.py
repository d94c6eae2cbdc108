"""Take a shell command line apart, as the agent CLIs do to match it against their rules."""

import re

from msgspec import Struct

from routines_runner.models.routine import Permissions, Routine

_HARMLESS_REDIRECT = re.compile(r"\d?>&\d|[\d&]?>\s*/dev/null")
# How agents like to pass a long text, such as a commit message.
_HERE_TEXT = re.compile(r""""\$\(cat <<'(\w+)'\n.*?\n\1\n\s*\)\"""", re.DOTALL)
_QUOTED_TEXT = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_MORE_THAN_A_LIST = re.compile(r"""[$`<>(){}'"\\]|\b(do|then)\s""")
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;&|\n])+""")
GIT_EDITS = ("git mv", "git rm", "git restore")
# With further arguments, these would reach outside the agent's folder.
_TAKE_ANY_PATH = frozenset({"cd", "rm", "rmdir", "mv", "cp", "ln", "tee", "chmod", "find", "sed"})
SHELLS = frozenset({"sh", "bash", "zsh"})


def simple_commands(line: str) -> list[str]:
    """Return each command of a list or pipeline, or none if it expands, redirects or loops."""
    line = _HERE_TEXT.sub("''", line)
    line = _HARMLESS_REDIRECT.sub("", line)
    if _MORE_THAN_A_LIST.search(_QUOTED_TEXT.sub("", line)):
        return []
    commands = [found.strip() for found in _COMMAND.findall(line)]
    return [command for command in commands if command]


class AllowedCommands(Struct, frozen=True):
    """The shell commands that the runner itself lets an agent run, below `full`."""

    exact: tuple[str, ...] = ()
    with_arguments: tuple[str, ...] = ()  # these may also be given further ones

    def __bool__(self) -> bool:
        return bool(self.exact or self.with_arguments)

    def allows(self, line: str) -> bool:
        if line in self.exact:
            return True
        commands = simple_commands(line)
        return bool(commands) and all(map(self._allows_one, commands))

    def _allows_one(self, command: str) -> bool:
        starts = tuple(f"{start} " for start in self.with_arguments)
        return command in self.exact or f"{command} ".startswith(starts)


def allowed_commands(routine: Routine) -> AllowedCommands:
    """Return `verify` and its commands. Under `edit`, add what an agent needs to test and tidy."""
    verify = (routine.verify or "").strip()
    if "*" in verify:  # which a rule would take for "anything"
        verify = ""
    commands = simple_commands(verify)
    exact = tuple(dict.fromkeys([verify, *commands])) if verify else ()
    if routine.permissions is not Permissions.EDIT:
        return AllowedCommands(exact)
    with_arguments = [command for command in commands if _may_take_more(command)]
    # Git can be made to start any program, which only `verify` or the sandbox allows already.
    if routine.worktree and (routine.verify or routine.sandbox):
        with_arguments += GIT_EDITS
    return AllowedCommands(exact, tuple(dict.fromkeys(with_arguments)))


def _may_take_more(command: str) -> bool:
    return command not in SHELLS and command.split()[0] not in _TAKE_ANY_PATH


def redirects(line: str) -> bool:
    """Return whether the line sends output to a file."""
    for harmless in (_HERE_TEXT, _HARMLESS_REDIRECT, _QUOTED_TEXT):
        line = harmless.sub("", line)
    return ">" in line
