"""Messages, proposals, debts, refused events and items."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from routines_runner.models import entry_ids
from routines_runner.models.backoff import Backoff
from routines_runner.models.errands import Errand
from routines_runner.models.routine import CommitStyle, Deliver, PullOptions, Routine
from routines_runner.system.text import one_line


class Delivery(StrEnum):
    DRAFT = "draft"
    PENDING = "pending"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"
    REFUSED = "refused"
    DENIED = "denied"
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"


class MessageKind(StrEnum):
    ALERT = "alert"
    NOTIFY = "notify"
    OUTPUT = "output"
    PUSH = "push"
    COMMENT = "comment"
    ACTION = "action"


IN_DOUBT = "it may or may not have arrived"  # said of a message that is in doubt


class Message(Struct, frozen=True):
    incident: str  # with the channel, it is unique: nothing is said twice
    channel: str
    kind: MessageKind
    run: str
    title: str
    body: str
    created_at: datetime
    state: Delivery = Delivery.PENDING
    error: str | None = None
    backoff: Backoff | None = None  # once it has been tried
    errand: Errand | None = None  # of an action, whose incident is its id in the inbox
    is_in_doubt: bool = False  # its error leaves open whether it arrived, as after a timeout

    @property
    def action(self) -> Errand:
        """What it is to have done. Only a message of that kind has this."""
        assert self.errand
        return self.errand

    @property
    def entry_id(self) -> str:
        """An action's id. One in doubt gets another, so that no repeated command does it twice."""
        errand = self.action
        return f"{self.incident}x{errand.doubts}" if errand.needs_a_look else self.incident

    def is_meant_by(self, entry_id: str) -> bool:
        """Whether it is an action with that id, whatever doubts it had when the id was given."""
        return self.errand is not None and self.incident == entry_id.partition("x")[0]

    @property
    def gist(self) -> str:
        """An action in a line."""
        request = self.action.request
        return one_line(request.heading or ", ".join(request.labels) or self.body, 200)

    @property
    def is_a_draft(self) -> bool:
        """Whether it is a run's answer that awaits a person. Its actions are decided one by one."""
        return self.state is Delivery.DRAFT and self.errand is None

    @property
    def miss(self) -> str:
        """What became of one that failed, such as "did not reach team"."""
        if self.errand:
            return f"{self.channel} {'may not be' if self.is_in_doubt else 'is not'} done"
        return f"{'may not have reached' if self.is_in_doubt else 'did not reach'} {self.channel}"


class Review(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class DeliveryTerms(Struct, frozen=True):
    """What a routine says of where its proposal goes, and in what form."""

    deliver: Deliver
    commit: CommitStyle
    pull_request: PullOptions

    @classmethod
    def of(cls, routine: Routine) -> "DeliveryTerms":
        return cls(routine.deliver, routine.commit, routine.pull_request)

    @property
    def pushes(self) -> bool:
        return self.deliver.pushes


class Pass(Struct, frozen=True):
    """A `verify` command, and the files that it passed on."""

    tree: str
    command: str


class Proposal(Struct, frozen=True, kw_only=True):
    id: str  # that of the run that opened it
    project: str
    routine: str
    item: str = ""
    branch: str
    base: str
    commits: tuple[str, ...]  # each place that the runner has put the branch, the latest last
    superseded: int = 0  # how many of those a conflict took out of it, up to 0.2.0
    run: str
    summary: str
    updated_at: datetime
    state: Review = Review.PENDING
    reason: str | None = None
    reason_relayed: bool = False  # it is an agent's or a teammate's word, and not the owner's
    edited: bool = False  # it holds a person's commits
    pushed: str | None = None
    pull_request: str | None = None
    bases: tuple[str, ...] = ()  # commits that the base has dropped, then the one that it is on
    renamed_to: str | None = None  # its name on a remote that would not let go of the first
    shown: str | None = None  # the fingerprint of what `diff` last showed
    fingerprint: str | None = None  # of a rejected one, once a run has been compared with it
    terms: DeliveryTerms | None = None  # of the last run here
    dropped_runs: tuple[str, ...] = ()  # whose commits a person has taken out of it
    passes: tuple[Pass, ...] = ()  # on this machine or its fleet, the latest last

    @property
    def entry_id(self) -> str:
        """Its id in the inbox, which changes with each run that adds to it."""
        return entry_ids.entry_id(self.run, entry_ids.Part.PROPOSAL)

    @property
    def remote_branch(self) -> str:
        return self.renamed_to or self.branch


class Debt(Struct, frozen=True, kw_only=True):
    """The remote's copy of a proposal does not match it yet."""

    proposal: str
    project: str
    routine: str
    item: str
    runs: tuple[str, ...] = ()  # those whose work or words the remote lacks, the latest last
    emptied: Proposal | None = None  # its last record, if a run has undone all of it
    backoff: Backoff
    may_have_arrived: bool = False  # a push was begun, whose answer may have been lost
    error: str | None = None
    unread: bool = False
    warnings: tuple[str, ...] = ()  # those runs' warnings about it, which go once it is paid


class Refusal(Struct, frozen=True):
    """The events that a routine has turned away since it was enabled."""

    count: int
    at: datetime
    message: str


class ItemState(StrEnum):
    OPEN = "open"
    RESERVED = "claimed"  # by a run that has not ended; the value is stored and shown
    ASKING = "asking"
    DONE = "done"
    ASIDE = "aside"


class ItemRecord(Struct, frozen=True, kw_only=True):
    project: str
    routine: str
    item: str
    state: ItemState = ItemState.OPEN
    failures: int = 0
