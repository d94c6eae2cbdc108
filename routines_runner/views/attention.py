"""Which routines need a person. Every list shows those first."""

from enum import StrEnum

from routines_runner.models.decisions import RUNAWAY
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.switch import OffReason
from routines_runner.scheduling.overview import Overview, State


class Need(StrEnum):
    """The most pressing first. A pause or an engine's hold is no need of one routine."""

    FAILING = "off after failing"
    MOVED = "off since the repository moved"
    MISSING = "its file is gone"
    INVALID = "its file has an error"
    CHANGED = "changed since it was enabled"
    RUNAWAY = "fires too often"
    UNPRICED = "its model has no price"
    LACKING = "its runs will fail"
    APPROVAL = "awaits approval"
    ANSWER = "asks a question"
    DRIFT = "has a new cadence or trigger"


_BY_REASON: dict[str | None, Need] = {
    OffReason.TOO_MANY_FAILURES: Need.FAILING,
    OffReason.MOVED: Need.MOVED,
    Reason.MISSING: Need.MISSING,
    Reason.CHANGED: Need.CHANGED,
    RUNAWAY: Need.RUNAWAY,
    Reason.UNPRICED: Need.UNPRICED,
}


def need_of(overview: Overview) -> Need | None:
    if overview.state is State.INVALID and overview.file:
        return Need.INVALID
    if need := _BY_REASON.get(overview.reason):
        return need
    if overview.lacks:
        return Need.LACKING
    if run := overview.awaited:
        return Need.APPROVAL if run.status is Status.WAITING else Need.ANSWER
    return Need.DRIFT if overview.has_drifted else None


def urgency(overview: Overview) -> int:
    """Return a key for sorting, which is the same for all that need nobody."""
    return [*Need, None].index(need_of(overview))
