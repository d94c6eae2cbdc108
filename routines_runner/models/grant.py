"""What a routine was allowed to do when a person enabled it."""

from typing import Any, NamedTuple

from msgspec import Struct


class Digests(NamedTuple):
    """The digests of a routine's two copies. That of a missing or invalid copy is empty."""

    automatic: str
    on_disk: str


class AgentEdit(Struct, frozen=True):
    """A routine's file changed during a run whose agent could write to it."""

    run: str
    routine: str  # of that run
    earlier_digest: str  # of what the file said before


class Grant(Struct, frozen=True, omit_defaults=True):
    """What a person has allowed. `definition/grants.py` makes one, and compares a routine to it."""

    values: dict[str, Any] = {}  # of the keys that can widen it; one left out had its default
    unrecorded: tuple[str, ...] = ()  # keys that the release which made it did not keep
    terms: dict[str, str] = {}  # hashes of what must stay as it is, if it follows the remote
    digest: str = ""
    pin: str | None = None
    agent_edit: AgentEdit | None = None
    personal: bool = False  # it was given to the personal file of that name
