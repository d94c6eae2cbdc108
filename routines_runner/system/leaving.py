"""The one function that all text passes on its way off this machine."""

import re
from collections.abc import Callable
from enum import Enum, auto

from routines_runner.system import known_secrets, mentions
from routines_runner.system.hiding import hidden, revealed, without_seals

# The runner reads these back, and its own are always the last lines of a text.
_SIGNATURE = re.compile(r"^Routine: [^\n]*\n(?:<!-- )?Routine-Run: \w+(?: -->)?\s*\Z", re.MULTILINE)


class Audience(Enum):
    CHAT = auto()  # a channel
    HEADING = auto()  # of a message, which names its routine
    MARKDOWN = auto()  # a pull request's description or comment
    PLAIN = auto()  # a title, or a commit's message
    TEAM = auto()  # the record, from which teammates' runs are given it


_DEFUSE: dict[Audience, Callable[[str], str]] = {
    Audience.CHAT: mentions.defused_for_chat,
    Audience.MARKDOWN: mentions.defused_markdown,
    Audience.PLAIN: mentions.defused_plain,
}


def leaving(text: str, audience: Audience) -> str:
    """Return the text with its secrets hidden and its mentions defused. Safe to repeat."""
    if audience is Audience.TEAM:  # which pings nobody
        return _with_words(text)
    if audience is Audience.HEADING:
        return mentions.defused_for_chat(_with_words(text))
    signature = _SIGNATURE.search(text)
    end = signature.start() if signature else len(text)
    return _DEFUSE[audience](hidden(text[:end]) + text[end:])


def _with_words(text: str) -> str:
    """Hide the secrets but for plain words, or `admin` would take `src/admin/` from the team."""
    return known_secrets.redactor_without_words()(without_seals(revealed(text)))
