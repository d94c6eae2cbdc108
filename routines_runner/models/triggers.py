"""What fires a run. Code outside a trigger's own module reads `TRAITS`, and names no trigger."""

from enum import Enum, StrEnum, auto

from msgspec import Struct
from msgspec.structs import replace


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    WARMUP = "warmup"
    MANUAL = "manual"
    LATER = "later"
    AFTER = "after"
    WATCH = "watch"
    COMMIT = "commit"
    API = "api"
    GITHUB = "github"
    REPLY = "reply"
    FOLLOW_UP = "follow-up"
    TRY = "try"
    ACTION = "action"


class Busy(Enum):
    """What happens to a run that cannot start now."""

    WAITS = auto()
    SKIPS = auto()  # another due time will come
    YIELDS = auto()  # as SKIPS, and a due time also takes its place in the queue


class TriggerTraits(Struct, frozen=True, kw_only=True):
    automatic: bool  # the switch started it, so the grant and the default branch's file apply
    when_busy: Busy
    strikes: bool  # its failure counts towards switching the routine off
    keeps_hours: bool = False  # it starts only within `active_hours`
    on_cadence: bool = False  # it stands for a due time
    planned: bool = False  # a person chose its time, so it shows as the next run
    payload: str = "sent with the request"  # what the prompt calls its payload
    payload_is_a_task: bool = True  # so a run with another payload has another job
    has_headline: bool = False  # the payload's first line sums it up
    is_limited: bool = True  # a full queue refuses it
    inherits: bool = False  # its text comes from a stored run, and not from outside
    is_owed: bool = False  # it carries a request that counts as done, so nothing sends it again

    @property
    def is_event(self) -> bool:
        """Whether something other than the clock or a person fires it."""
        return self.automatic and self.when_busy is Busy.WAITS


def _event(payload: str, *, has_headline: bool = False) -> TriggerTraits:
    return TriggerTraits(
        automatic=True,
        when_busy=Busy.WAITS,
        strikes=True,
        keeps_hours=True,
        payload=payload,
        has_headline=has_headline,
    )


_INHERITED = "from what fired the first run"
TRAITS = {
    Trigger.SCHEDULE: TriggerTraits(
        automatic=True, when_busy=Busy.SKIPS, strikes=True, keeps_hours=True, on_cadence=True
    ),
    Trigger.WARMUP: TriggerTraits(automatic=True, when_busy=Busy.YIELDS, strikes=True),
    Trigger.MANUAL: TriggerTraits(automatic=False, when_busy=Busy.WAITS, strikes=False),
    Trigger.LATER: TriggerTraits(
        automatic=False, when_busy=Busy.WAITS, strikes=False, planned=True
    ),
    # Each follower stands for a run that was let in already, and nothing would send it again.
    Trigger.AFTER: replace(
        _event("from the run that this one follows", has_headline=True),
        inherits=True,
        is_limited=False,
    ),
    Trigger.WATCH: replace(_event("the files that changed"), payload_is_a_task=False),
    Trigger.COMMIT: replace(_event("the new commits"), payload_is_a_task=False),
    Trigger.API: _event("sent with the request"),
    Trigger.GITHUB: _event("sent with the request"),
    Trigger.REPLY: TriggerTraits(
        automatic=False, when_busy=Busy.WAITS, strikes=False, payload=_INHERITED, inherits=True
    ),
    # What fails on one pull request is no reason to stop the routine's other runs.
    Trigger.FOLLOW_UP: replace(_event(_INHERITED), strikes=False, inherits=True),
    # Like a run for later, it has no switch. `actions/trigger.py` limits those that no person saw.
    Trigger.ACTION: TriggerTraits(
        automatic=False, when_busy=Busy.WAITS, strikes=False, is_owed=True
    ),
    Trigger.TRY: TriggerTraits(automatic=False, when_busy=Busy.WAITS, strikes=False),
}
