"""The answers to "will it run, and why not?"."""

from datetime import datetime

from msgspec import Struct

from routines_runner.models.outcomes import Outcome, Reason

RUNAWAY = "runaway"  # the reason of a routine whose events come too fast


class Go(Struct, frozen=True):
    """Nothing is in the run's way."""


class Wait(Struct, frozen=True):
    """The run stays in the queue."""

    cause: str  # it follows "waiting for"
    reason: Reason | None = None  # set for a pause or a hold
    until: datetime | None = None  # it is not looked at again before then


class NeedsApproval(Struct, frozen=True):
    """The run leaves the queue until a person approves it."""

    reason: str | None = None  # `RUNAWAY`, or None if its file asks for approval


class End(Struct, frozen=True):
    """The run ends without starting."""

    outcome: Outcome
    until: datetime | None = None  # when the cause passes by itself

    @property
    def reason(self) -> Reason | None:
        return self.outcome.reason


Obstacle = Wait | NeedsApproval | End
Decision = Go | Obstacle
