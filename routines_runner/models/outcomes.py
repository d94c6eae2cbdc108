"""Where a run stands, and how it ends."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

NOTHING_TO_SAY = "Finished with nothing to say."


class Status(StrEnum):
    QUEUED = "queued"
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class Reason(StrEnum):
    QUIET = "quiet"
    QUESTION = "question"
    EXPLAINED = "explained"  # a reply was only answered, so all stays as it was
    UNDELIVERED = "undelivered"

    ERROR = "error"
    REPORTED = "reported"
    REFUSED = "refused"  # by the model itself, which would do so again in that session
    TIMEOUT = "timeout"
    STALLED = "stalled"
    BLOCKED = "blocked"
    CAP = "cap"
    AUTH = "auth"
    USAGE_LIMIT = "usage-limit"
    MACHINE = "machine"
    KEYCHAIN = "keychain"
    ENGINE_MISSING = "engine-missing"
    UNPRICED = "unpriced"  # a budget applies, and could not count its model
    INVALID = "invalid"
    SETUP = "setup"
    VERIFY = "verify"
    INTERRUPTED = "interrupted"

    OVERLAP = "overlap"
    MISSED = "missed"
    GATE = "gate"
    INACTIVE_HOURS = "inactive-hours"
    BUDGET = "budget"
    HELD = "held"
    CHANGED = "changed"
    MISSING = "missing"
    PENDING_REVIEW = "pending-review"
    PAUSED = "paused"
    ELSEWHERE = "elsewhere"

    DISABLED = "disabled"
    DENIED = "denied"
    SUPERSEDED = "superseded"


# Faults of an account or a machine, which bring about a hold.
HOLDING = (Reason.AUTH, Reason.USAGE_LIMIT, Reason.MACHINE, Reason.KEYCHAIN)
BLAMELESS = (*HOLDING, Reason.INTERRUPTED, Reason.BUDGET)
CANNOT_RUN = (126, 127)  # a shell's exit codes for a program that it lacks


class Outcome(Struct, frozen=True):
    status: Status
    reason: Reason | None
    summary: str

    @property
    def is_done(self) -> bool:
        """Whether it succeeded, and did more than ask a question or answer one."""
        only_talked = self.reason in (Reason.QUESTION, Reason.EXPLAINED)
        return self.status is Status.SUCCEEDED and not only_talked

    @property
    def is_cut_off(self) -> bool:
        """Whether a limit on time, turns or money has stopped it."""
        limits = (Reason.TIMEOUT, Reason.CAP, Reason.BUDGET)
        return self.status is Status.FAILED and self.reason in limits


def failed(reason: Reason, summary: str) -> Outcome:
    return Outcome(Status.FAILED, reason, summary)


def skipped(reason: Reason, summary: str) -> Outcome:
    return Outcome(Status.SKIPPED, reason, summary)


def cancelled(reason: Reason | None, summary: str) -> Outcome:
    return Outcome(Status.CANCELLED, reason, summary)


def warning_lines(warnings: Iterable[str]) -> list[str]:
    """Return a run's warnings as people read them."""
    return [f"Warning: {warning}" for warning in warnings]
