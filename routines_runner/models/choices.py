"""What a run can be given to: its routine's own engine and model, or one from `fallback`."""

from enum import StrEnum

from msgspec import Struct


class Choice(Struct, frozen=True, omit_defaults=True):
    engine: str = ""  # in `fallback`, empty for the routine's own
    model: str | None = None  # None leaves it to the engine

    def __str__(self) -> str:
        return " ".join(filter(None, (self.engine, self.model)))


class Outage(StrEnum):
    """How a model's service has failed, such that another model may do."""

    OVERLOADED = "overloaded"
    UNREACHABLE = "unreachable"
    UNAVAILABLE = "unavailable"  # it is retired, unknown, or not for this account


class Unavailable(Struct, frozen=True, omit_defaults=True):
    """A choice that an earlier attempt of the run found it could not use."""

    choice: Choice
    cause: str  # as in "claude opus was overloaded"
    model: str | None = None  # what the engine picked; a hold may be on that
    overloaded: bool = False  # or out of reach, so a retry may find it well again
    for_good: bool = False  # only a person can fix it
