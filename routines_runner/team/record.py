"""A team's record. Anyone who can push may have written it, so every field has its bounds."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from routines_runner.errors import JSON_ERRORS, RoutinesError
from routines_runner.models.errands import Closure
from routines_runner.models.outcomes import Status
from routines_runner.models.records import ItemState, Review
from routines_runner.repo import notes
from routines_runner.system.item_ids import hash_of
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.prose import with_prose
from routines_runner.system.text import CONTROL, clean, one_line

FORMAT = 2
SIZE_LIMIT = 8_000_000  # in bytes; a record within the limits below never reaches it
LONGEST_NAME = 200
LONGEST_REASON = 2000
MOST_RUNS = 100
MOST_DUE_TIMES = 20
MOST_BASES = 20
MOST_FOLLOWERS = 50
MOST_WAITING = 50
LONGEST_TEXT = notes.LIMIT
_MOST_KEYS = 1000
_MOST_SKIPPED_RUNS = 10  # or a gate that finds no work would crowd out the real runs
_MOST_ITEMS = 2000
_MOST_OLDER_ITEMS = 50_000
_MOST_REVIEWED = 30
_MOST_PENDING = 200
_MOST_NEWS = 200
_MOST_MEMBERS = 100

_PRINTABLE = rf"\A(?![\s\S]*{CONTROL})"
_ONE_LINE = rf"{_PRINTABLE}.*\Z"
Seconds = Annotated[float, Meta(ge=0, le=1e10)]  # since the epoch, or a length of time
Word = Annotated[str, Meta(pattern=r"\A[\w=/+.-]{1,100}\Z")]
RunId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{10}\Z")]
ProposalId = Annotated[str, Meta(pattern=r"\A[0-9a-z][0-9a-z+-]{0,60}\Z")]
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{7,64}\Z")]
ItemHash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}\Z")]
Name = Annotated[str, Meta(max_length=LONGEST_NAME, pattern=_ONE_LINE)]
Sentence = Annotated[str, Meta(max_length=300, pattern=_ONE_LINE)]
Text = Annotated[str, Meta(max_length=LONGEST_TEXT, pattern=_PRINTABLE)]
Label = Annotated[str, Meta(pattern=r"\A[a-z0-9_-]{1,40} [A-Za-z0-9][A-Za-z0-9_.:/#-]{0,99}\Z")]
Argument = Annotated[str, Meta(max_length=500, pattern=_ONE_LINE)]
Value = TypeVar("Value")


class RecordError(RoutinesError):
    """It cannot be used until a person does something."""


class NewerRecordError(RecordError):
    pass


class Part(Struct, frozen=True, omit_defaults=True):
    pass


class Member(Part, frozen=True):
    name: Name
    standby: Seconds = 0
    listed_at: Seconds = 0


class TeamRun(Part, frozen=True, kw_only=True):
    """One run. While it is running, it is the claim."""

    run: RunId
    member: Name
    trigger: Word  # this and the reason are plain words, as a later release may know more of them
    occurrence: Word | None = None  # None for a run that only one member would start
    item: Name = ""
    thread: RunId | None = None
    due_at: Seconds
    started_at: Seconds
    expires_at: Seconds = 0
    status: Status = Status.RUNNING
    reason: Word | None = None
    summary: Sentence = ""
    seen_commit: Hash | None = None
    asking: bool = False
    # The shared routines that its owner queued after it. None unless its ending fires `after`.
    followers: Annotated[tuple[Name, ...], Meta(max_length=MOST_FOLLOWERS)] | None = None
    has_changes: bool = False  # in a worktree
    depth: Annotated[int, Meta(ge=0, le=1000)] = 0  # how many runs led to it
    # It could not look for work. Release 0.2.0 drops these two, and the occurrence stays taken.
    handed_back: bool = False
    commit_before: Hash | None = None  # for `on_commit`, the last that the team had covered
    # Only with `answers: true`.
    answer: Text = ""
    cost_usd: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    cost_estimated: bool = False


TeamRuns = Annotated[tuple[TeamRun, ...], Meta(max_length=MOST_RUNS)]


class SharedItem(Part, frozen=True, array_like=True):
    state: ItemState
    failures: Annotated[int, Meta(ge=0, le=1000)] = 0


class SharedProposal(Part, frozen=True, kw_only=True):
    """Its branch, base and pull request are left out: each member finds those for itself."""

    item: Name = ""
    tip: Hash
    bases: Annotated[tuple[Hash, ...], Meta(max_length=MOST_BASES)] = ()
    branch_ending: Hash | None = None  # if the remote would not let go of the first name
    run: ProposalId
    summary: Sentence
    updated_at: Seconds
    state: Review = Review.PENDING
    edited: bool = False
    reason: Annotated[str, Meta(max_length=LONGEST_REASON, pattern=_PRINTABLE)] | None = None
    reason_relayed: bool = False
    fingerprint: Hash | None = None


class SharedKey(Part, frozen=True, kw_only=True):
    """The key of an action that is done or declined."""

    state: Closure
    heading: Sentence = ""
    item: Name = ""
    is_a_verdict: bool = False
    reason: Sentence | None = None
    reason_relayed: bool = False


class SharedRequest(Part, frozen=True):
    """A request for an action that awaits a person."""

    run: RunId
    heading: Sentence = ""
    args: dict[Word, Argument] = {}
    text: Text = ""


class Memory(Part, frozen=True):
    texts: Annotated[dict[Word, Text], Meta(max_length=10)] = {}
    items: dict[Name, SharedItem] = {}
    proposals: dict[ProposalId, SharedProposal] = {}
    # Those that were done when `items` dropped them. A newcomer would otherwise do them again.
    older_items: Annotated[tuple[ItemHash, ...], Meta(max_length=_MOST_OLDER_ITEMS)] = ()
    keys: dict[Label, SharedKey] = {}
    waiting: Annotated[dict[Label, SharedRequest], Meta(max_length=MOST_WAITING)] = {}

    def done_long_ago(self, ids: Iterable[str]) -> set[str]:
        older = set(self.older_items)
        return {id for id in ids if id not in self.items and hash_of(id) in older}


class Version(Struct, frozen=True, omit_defaults=True):
    format: int


class Record(Version, frozen=True):
    """In each list and mapping the newest comes last."""

    members: Annotated[dict[Word, Member], Meta(max_length=_MOST_MEMBERS)] = {}
    runs: TeamRuns = field(default=(), name="lines")  # the key that every release reads
    # What has been claimed. These outlast the runs, and stand for all that came before them.
    due_times: Annotated[tuple[Seconds, ...], Meta(max_length=MOST_DUE_TIMES)] = ()
    commit: Hash | None = None
    news: Annotated[tuple[Word, ...], Meta(max_length=_MOST_NEWS)] = ()
    doing: dict[Label, Word] = {}  # the id of the member who is doing each of these actions
    memory: Memory = Memory()

    def find_run(self, run: str) -> TeamRun | None:
        return next((team_run for team_run in self.runs if team_run.run == run), None)


EMPTY = Record(1)


def is_a_name(text: str) -> bool:
    return len(text) <= LONGEST_NAME and "\n" not in text and clean(text) == text


def check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise RecordError(f"the team's record is over {SIZE_LIMIT // 1_000_000} MB")


def decode(data: bytes) -> Record:
    try:
        if (found := msgspec.json.decode(data, type=Version).format) > FORMAT:
            cause = f"a newer release wrote the team's record, in format {found}"
            raise NewerRecordError(f"{cause}; upgrade routines")
        record = msgspec.json.decode(data, type=Record)
    except JSON_ERRORS as error:
        raise RecordError(f"the team's record is damaged ({one_line(str(error), 200)})") from None
    return replace(record, memory=_trimmed_memory(record.memory))


def encode(record: Record) -> str:
    """Return the record as JSON. Raises if no member could read it."""
    data = msgspec.json.encode(record)
    check_size(len(data))
    decode(data)
    return data.decode()


def as_it_leaves(record: Record, on_the_remote: Record) -> Record:
    """Hide the secrets in each text that is new. A teammate's is not this machine's to change."""
    there: set[str] = set()

    def note(text: str) -> str:
        there.add(text)
        return text

    with_prose(on_the_remote, note)
    return with_prose(record, lambda text: text if text in there else leaving(text, Audience.TEAM))


def claims_of(record: Record) -> Record:
    """Return only what keeps a run from being made twice."""
    running = tuple(team_run for team_run in record.runs if team_run.status is Status.RUNNING)
    memory = Memory(older_items=record.memory.older_items)
    return replace(record, members={}, runs=running, memory=memory)


def trimmed(record: Record) -> Record:
    return replace(
        record,
        format=_oldest_format_for(record),
        members=_newest(record.members.items(), _MOST_MEMBERS),
        runs=_trimmed_runs(record),
        due_times=tuple(sorted(record.due_times)[-MOST_DUE_TIMES:]),
        news=record.news[-_MOST_NEWS:],
        memory=_trimmed_memory(record.memory),
    )


def _oldest_format_for(record: Record) -> int:
    """A release that reads only format 1 would drop actions and answers, so those lock it out."""
    has_actions = record.doing or record.memory.keys or record.memory.waiting
    has_answers = any(run.answer or run.cost_usd is not None for run in record.runs)
    return 2 if has_actions or has_answers else 1


def _trimmed_runs(record: Record) -> tuple[TeamRun, ...]:
    """Claims, open questions and the runs of waiting requests are the last to go."""
    runs = record.runs
    awaited = {request.run for request in record.memory.waiting.values()}
    awaited |= {team_run.run for team_run in runs if team_run.asking}
    skipped = [team_run.run for team_run in runs if team_run.status is Status.SKIPPED]
    kept = [team_run for team_run in runs if team_run.run not in skipped[:-_MOST_SKIPPED_RUNS]]
    by_need = sorted(kept, key=lambda one: (one.status is Status.RUNNING, one.run in awaited))
    dropped = {team_run.run for team_run in by_need[:-MOST_RUNS]}
    return tuple(team_run for team_run in kept if team_run.run not in dropped)


def _trimmed_memory(memory: Memory) -> Memory:
    entries = memory.proposals.items()
    kept = _newest(((id, p) for id, p in entries if p.state is Review.PENDING), _MOST_PENDING)
    kept |= _newest(((id, p) for id, p in entries if p.state is not Review.PENDING), _MOST_REVIEWED)
    older = dict.fromkeys(memory.older_items)
    for id, item in list(memory.items.items())[:-_MOST_ITEMS]:
        older.pop(hash_of(id), None)  # it may have been opened again since
        if item.state is ItemState.DONE:
            older[hash_of(id)] = None
    return replace(
        memory,
        items=_newest(memory.items.items(), _MOST_ITEMS),
        proposals={id: proposal for id, proposal in entries if id in kept},
        older_items=tuple(older)[-_MOST_OLDER_ITEMS:],
        keys=_newest(memory.keys.items(), _MOST_KEYS),
        waiting={label: each for label, each in memory.waiting.items() if label not in memory.keys},
    )


def _newest(entries: Iterable[tuple[str, Value]], count: int) -> dict[str, Value]:
    return dict(list(entries)[-count:])
