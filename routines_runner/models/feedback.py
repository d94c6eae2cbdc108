"""What a person made of a run's result. A proposal keeps its own verdict."""

from datetime import datetime

from msgspec import Struct


class Feedback(Struct, frozen=True, kw_only=True):
    id: str  # of the inbox entry, so a second verdict replaces the first
    project: str
    routine: str
    at: datetime
    about: str  # the entry in words, for later runs
    useful: bool | None = None  # None where the verdict says nothing about that
    reason: str | None = None
    reason_relayed: bool = False  # an agent typed it, so it is not the owner's own word
