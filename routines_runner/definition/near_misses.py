"""Tell a misspelt key from another tool's. Ignoring the first could drop a limit."""

import re
from collections.abc import Iterable
from functools import lru_cache

# These are close to a key of ours, and mean something else to another tool or in plain English.
_NOT_MISSPELT = {
    *("mode", "agents", "models"),  # opencode, Copilot, GitHub's agentic workflows
    *("date", "case", "end", "seed", "match", "patch", "batch", "internal"),
}
# A key with one of these among its words, such as `max_budget`, was meant to confine the routine.
_LIMITS = ("permissions", "sandbox", "budget", "timeout", "worktree", "approval")
# Other words for a limit, each with the key that sets it.
_SYNONYMS = {
    "readonly": "permissions",
    "perms": "permissions",
    "deniedtools": "disallowed_tools",
    "blockedtools": "disallowed_tools",
    "maxcost": "budget",
}
_SHORT = 3  # letters; most words are within one slip of a key as short as `on`
_LONG = 8  # letters; from here on two slips still leave no doubt


@lru_cache
def letters(key: str) -> str:
    """Return the key without what may vary: letter case, dashes, underscores and spaces."""
    return re.sub(r"[-_\s]", "", key.lower())


def meant(written: str, spellings: Iterable[str]) -> str | None:
    """Return the spelling that an unknown key is a near miss of, if there is one."""
    typed = letters(written)
    if typed in _NOT_MISSPELT:
        return None
    if typed in _SYNONYMS:
        return _SYNONYMS[typed]
    near = [spelling for spelling in spellings if _is_near(typed, letters(spelling))]
    if near:
        return min(near, key=lambda spelling: _slips(typed, letters(spelling)))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]", " ", written).lower().split()
    for limit in _LIMITS:
        if limit in words:
            return limit
    return None


def _is_near(typed: str, real: str) -> bool:
    if len(real) <= _SHORT:
        is_shuffled = len(real) == _SHORT and sorted(typed) == sorted(real)
        return is_shuffled or typed == f"{real}s"
    allowed = 2 if max(len(typed), len(real)) >= _LONG else 1
    return abs(len(typed) - len(real)) <= allowed and _slips(typed, real) <= allowed


def _slips(typed: str, real: str) -> int:
    """Count the letters to add, drop, change or swap with a neighbour to get from one to the other.

    `difflib` has no such count, and rates `tools` and `allowed_tools` as close.
    """
    rows = [list(range(len(real) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, wanted in enumerate(real, 1):
            by_dropping = rows[-1][j] + 1
            by_adding = row[-1] + 1
            by_changing = rows[-1][j - 1] + int(letter != wanted)
            fewest = min(by_dropping, by_adding, by_changing)
            if i > 1 and j > 1 and typed[i - 2 : i] == wanted + real[j - 2]:
                by_swapping = rows[-2][j - 2] + 1
                fewest = min(fewest, by_swapping)
            row.append(fewest)
        rows.append(row)
    return rows[-1][-1]
