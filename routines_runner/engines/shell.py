"""Take a shell command line apart, as the agent CLIs do to match it against their rules."""

import re

_HARMLESS_REDIRECT = re.compile(r"\d?>&\d|[\d&]?>\s*/dev/null")
# How agents like to pass a long text, such as a commit message.
_HERE_TEXT = re.compile(r""""\$\(cat <<'(\w+)'\n.*?\n\1\n\s*\)\"""", re.DOTALL)
_QUOTED_TEXT = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_MORE_THAN_A_LIST = re.compile(r"""[$`<>(){}'"\\]|\b(do|then)\s""")
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;&|\n])+""")


def simple_commands(line: str) -> list[str]:
    """Return each command of a list or pipeline, or none if it expands, redirects or loops."""
    line = _HERE_TEXT.sub("''", line)
    line = _HARMLESS_REDIRECT.sub("", line)
    if _MORE_THAN_A_LIST.search(_QUOTED_TEXT.sub("", line)):
        return []
    commands = [found.strip() for found in _COMMAND.findall(line)]
    return [command for command in commands if command]


def verify_commands(verify: str | None) -> list[str]:
    """Return what to allow so that an agent can run `verify`: the line and each command in it."""
    if not verify or "*" in verify:  # which a rule would take for "anything"
        return []
    return list(dict.fromkeys([verify.strip(), *simple_commands(verify)]))


def redirects(line: str) -> bool:
    """Return whether the line sends output to a file."""
    for harmless in (_HERE_TEXT, _HARMLESS_REDIRECT, _QUOTED_TEXT):
        line = harmless.sub("", line)
    return ">" in line
