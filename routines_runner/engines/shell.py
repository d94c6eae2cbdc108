"""Take a shell command line apart, as the agent CLIs do to match it against their rules."""

import re

_HARMLESS_REDIRECT = re.compile(r"\d?>&\d|[\d&]?>\s*/dev/null")
# How agents like to pass a long text, such as a commit message.
_HERE_TEXT = re.compile(r""""\$\(cat <<'(\w+)'\n.*?\n\1\n\s*\)\"""", re.DOTALL)
_QUOTED_TEXT = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_MORE_THAN_A_LIST = re.compile(r"""[$`<>(){}'"\\]|\b(do|then)\s""")
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;&|\n])+""")


def simple_commands(line: str) -> list[str]:
    """Each command of a list or pipeline. None if it has an expansion, a redirect or a loop."""
    line = _HARMLESS_REDIRECT.sub("", _HERE_TEXT.sub("''", line))
    if _MORE_THAN_A_LIST.search(_QUOTED_TEXT.sub("", line)):
        return []
    return [command for found in _COMMAND.findall(line) if (command := found.strip())]


def verify_commands(verify: str | None) -> list[str]:
    """What to allow so that an agent can run `verify`: the line, and each of its commands."""
    if not verify or "*" in verify:  # which a rule would take for "anything"
        return []
    return list(dict.fromkeys([verify.strip(), *simple_commands(verify)]))


def redirects(line: str) -> bool:
    """Whether it sends output to a file."""
    return ">" in _QUOTED_TEXT.sub("", _HARMLESS_REDIRECT.sub("", _HERE_TEXT.sub("", line)))
