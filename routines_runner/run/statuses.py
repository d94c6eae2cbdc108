"""The statuses that an answer can declare, and the other words that models use for them."""

import re
from enum import StrEnum


class Declared(StrEnum):
    OK = "ok"
    QUIET = "quiet"
    FAILED = "failed"
    ASK = "ask"
    EXPLAINED = "explained"


_OTHER_WORDS = {
    Declared.OK: ("okay", "success", "successful", "succeeded", "done", "complete", "completed"),
    Declared.FAILED: ("fail", "failure", "error", "blocked", "incomplete"),
    Declared.ASK: ("asks", "asking", "question"),
}


def declared_status(written: str) -> Declared | None:
    """Return the status that the first word stands for, or None if it is not understood."""
    if written.startswith(f"{Declared.OK} | {Declared.QUIET}"):  # the prompt's list, not a choice
        return None
    word = re.search(r"[^\W\d_]+", written.lower())
    for status in Declared:
        if word and word[0] in (status, *_OTHER_WORDS.get(status, ())):
            return status
    return None
