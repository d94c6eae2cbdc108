"""Say what would have let an agent's denied calls through."""

import re
from collections.abc import Sequence

from routines_runner.models.routine import Routine

_LONGEST_FIX = 500  # a warning is cut at 1,000 characters


def describe_denials(routine: Routine, denied: Sequence[str], remedies: Sequence[str]) -> str:
    """Return the advice, which is empty if nothing was denied. See `Reader` for the sequences."""
    fixes = list(dict.fromkeys(remedies))
    if denied:
        which = "the others" if fixes else "them"
        fixes.append(f"to allow {which}, {_how_to_allow(routine, denied)}")
    return "; ".join(fixes)


def _how_to_allow(routine: Routine, denied: Sequence[str]) -> str:
    """Say what to put in `allowed_tools`: whole rules only, in a form that YAML reads back."""
    line = ", ".join(dict.fromkeys([*routine.allowed_tools, *denied]))
    if len(line) <= _LONGEST_FIX and not re.search(r": | #|`", line):
        return f"write `allowed_tools: {line}`"
    rules = list(dict.fromkeys(denied))
    while len(rules) > 1 and len(", ".join(rules)) > _LONGEST_FIX:
        rules.pop()
    return f"add `{', '.join(rules)}` to `allowed_tools`"
