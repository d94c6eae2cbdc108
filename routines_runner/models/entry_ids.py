"""The id of an inbox entry: a run's id and, after a dash, which of that run's entries it is.

An id never comes to mean something else. So a command that approved a run cannot, when it is
repeated, merge what that run went on to propose.
"""

import re
from enum import StrEnum

# A proposal that was found as a branch has `before-` and the id of the run that found it.
_WITH_A_PART = re.compile(r"((?:before-)?[0-9a-f]{10})-\w+")


class Part(StrEnum):
    QUESTION = "q"
    APPROVAL = "a"
    DRAFT = "d"
    PROPOSAL = "p"
    WITHDRAWAL = "w"


def entry_id(run_id: str, part: str) -> str:
    """Return an id such as `5c1e0a77b2-p`. Without a part, it stands for the run's own result."""
    return f"{run_id}-{part}" if part else run_id


def has_a_part(given: str) -> bool:
    return _WITH_A_PART.fullmatch(given) is not None


def run_id_in(given: str) -> str:
    """Return the run's id in an entry's id. Anything else stays as it is."""
    match = _WITH_A_PART.fullmatch(given)
    return match[1] if match else given
