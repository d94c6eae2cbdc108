"""A request's way from a run's answer, through the outbox, to the keys that are closed."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from routines_runner.models.actions import ActionRequest, AnyAction


class Block(Struct, frozen=True):
    """A valid `<routine-action>` of an answer."""

    request: ActionRequest
    text: str
    withdraws: bool = False  # the text then says why
    may_be_planted: bool = False  # the run was given text with such a tag, so a person must look


class ActionTerms(Struct, frozen=True):
    """What a routine says of how one of its actions is done."""

    action: AnyAction
    env: dict[str, str] = {}


class Errand(Struct, frozen=True):
    """What a message carries that has an action done."""

    request: ActionRequest
    terms: ActionTerms  # as the run that asked had them
    is_accepted: bool = False  # by a person
    is_edited: bool = False  # its text is that person's
    doubts: int = 0  # tries that may have worked; each counts from its start until it has failed

    @property
    def needs_a_look(self) -> bool:
        """Whether only a person can find out if it has been done."""
        return self.doubts > 0 and not self.terms.action.is_safe_to_repeat


class Closure(StrEnum):
    DONE = "done"
    DECLINED = "declined"


class ClosedKey(Struct, frozen=True, kw_only=True):
    """A key that is never asked for again. It outlasts the history."""

    project: str
    routine: str
    label: str  # the action's name and the key
    state: Closure
    heading: str
    item: str
    at: datetime
    is_a_verdict: bool  # a person decided it, so `stats` counts it
    reason: str | None = None
    reason_relayed: bool = False
