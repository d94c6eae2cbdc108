"""Who may take a run. These are plain functions of the record, the bid and the time."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.records import ItemState
from routines_runner.system import clock
from routines_runner.system.item_ids import hash_of
from routines_runner.team.record import MOST_DUE_TIMES, Record, TeamRun

CLOCK_ALLOWANCE = 300  # the seconds by which members' clocks may differ
_FAR_AHEAD = 86_400  # a claim that began so far in the future was made by a wrong clock
_NO_COMMIT = "0" * 40  # as git writes it


class Bid(Struct, frozen=True):
    """A run's claim, and whatever makes it one that other members would start as well."""

    claim: TeamRun
    concurrency: int = 1
    due_time: float | None = None
    commit: str | None = None
    news: tuple[str, ...] = ()
    claims_item: bool = False


class Taken(Struct, frozen=True):
    """It is, or was, another member's to run."""

    summary: str
    by: TeamRun | None = None  # the run of this very occurrence, if the record still has it


class Busy(Struct, frozen=True):
    with_run: TeamRun


class Lost(Struct, frozen=True):
    """Its claim ran out, and the team has gone on without it."""


Objection = Taken | Busy | Lost


def objection(record: Record, bid: Bid, now: float) -> Objection | None:
    own = record.find_run(bid.claim.run)
    if own and own.status is not Status.RUNNING:
        return Lost()
    others = [other for other in record.runs if other is not own and is_live(other, now)]
    if not own and (taken := _occurrence_taken(record, bid, now)):
        return taken
    if bid.claims_item and (taken := _item_taken(record, bid.claim.item, others)):
        return taken
    if own:
        return None
    if len(others) >= bid.concurrency:
        return Busy(others[0])
    # As on one machine, a reply does not share its proposal with another run.
    for other in others:
        has_a_reply = other.thread or bid.claim.thread
        if has_a_reply and other.item == bid.claim.item:
            return Busy(other)
    return None


def with_claim(record: Record, bid: Bid, now: float) -> Record:
    """Add the claim, or renew it. It ends those that have run out, so no late owner comes back."""
    runs = [as_seen(team_run, now) for team_run in record.runs]
    claim = bid.claim
    if own := record.find_run(claim.run):
        renewed = replace(own, item=claim.item, expires_at=claim.expires_at)
        return replace(record, runs=tuple(renewed if e.run == own.run else e for e in runs))
    if bid.commit:
        claim = replace(claim, commit_before=last_covered_commit(record) or _NO_COMMIT)
    if earlier := handed_back(record).get(claim.occurrence or ""):
        closed = replace(earlier, occurrence=None)  # so it is taken only once
        runs = [closed if each.run == earlier.run else each for each in runs]
        return replace(record, runs=(*runs, claim), commit=bid.commit or record.commit)
    return replace(
        record,
        runs=(*runs, claim),
        due_times=(*record.due_times, *filter(None, [bid.due_time])),
        commit=bid.commit or record.commit,
        news=(*record.news, *bid.news),
    )


def handed_back(record: Record) -> dict[str, TeamRun]:
    """Return the runs that did no work and whose occurrence is open again, by that occurrence.

    The record's due times, commit and news still have it. So it stays taken for a release that
    knows nothing of this, and for all once the run has left the record.
    """
    taken = {team_run.occurrence for team_run in record.runs if not team_run.handed_back}
    return {
        team_run.occurrence: team_run
        for team_run in record.runs
        if team_run.occurrence and team_run.occurrence not in taken
    }


def last_covered_commit(record: Record) -> str | None:
    """Return the commit up to which `on_commit` has been dealt with."""
    last = handed_back(record).get(record.commit or "")
    if last and last.commit_before:
        return last.commit_before
    return record.commit


def is_too_late(record: Record, claim: TeamRun, now: float) -> bool:
    """Whether the team has gone on without its owner, perhaps so far that the run is gone."""
    if team_run := record.find_run(claim.run):
        return team_run.status is not Status.RUNNING
    if now <= claim.expires_at:  # so a later start is from before a clock was set back
        return False
    return any(other.started_at > claim.expires_at for other in record.runs)


def is_live(team_run: TeamRun, now: float) -> bool:
    in_time = team_run.started_at - _FAR_AHEAD < now < team_run.expires_at + CLOCK_ALLOWANCE
    return team_run.status is Status.RUNNING and in_time


def as_seen(team_run: TeamRun, now: float) -> TeamRun:
    """Return the run, or if its owner has vanished, its end."""
    if team_run.status is not Status.RUNNING or is_live(team_run, now):
        return team_run
    summary = "Nothing was heard of it within its time limit."
    return replace(team_run, status=Status.FAILED, reason=Reason.INTERRUPTED, summary=summary)


def _occurrence_taken(record: Record, bid: Bid, now: float) -> Taken | None:
    if bid.claim.occurrence in handed_back(record):
        others = tuple(time for time in record.due_times if time != bid.due_time)
        record = replace(record, due_times=others)
        return _due_time_taken(record, bid.due_time, now) if bid.due_time else None
    if name := bid.claim.occurrence:
        for team_run in record.runs:
            if team_run.occurrence == name:
                return Taken(f"{team_run.member} took it.", team_run)
    if set(bid.news) & set(record.news):
        return Taken("Another member has followed up on this.")
    return _due_time_taken(record, bid.due_time, now) if bid.due_time else None


def _due_time_taken(record: Record, due: float, now: float) -> Taken | None:
    """Object if the due time is taken.

    A later due time stands for the earlier ones, unless it is still far in the future.
    """
    times = record.due_times
    if any(due <= time <= max(now, due) + CLOCK_ALLOWANCE for time in times):
        last = [other.member for other in record.runs if other.due_at >= due and other.occurrence]
        return Taken(f"{last[0] if last else 'Another member'} took this due time or a later one.")
    if len(times) == MOST_DUE_TIMES and due < min(times):  # so it cannot be told that it is new
        ahead = clock.stamp_to_keep(datetime.fromtimestamp(max(times), UTC))
        return Taken(f"The team has run up to {ahead}; check this machine's clock, and theirs.")
    return None


def _item_taken(record: Record, item: str, running: list[TeamRun]) -> Taken | None:
    if record.memory.done_long_ago([item]):
        return Taken("Another member has dealt with this item.")
    digest = hash_of(item)  # a member with other secrets may have hidden another part of its id
    for id, known in record.memory.items.items():
        if hash_of(id) == digest and known.state is not ItemState.OPEN:
            members = [team_run.member for team_run in record.runs if team_run.item == id]
            member = members[-1] if members else "Another member"
            return Taken(f"{member} has dealt with this item ({known.state}).")
    rivals = (other for other in running if hash_of(other.item) == digest)
    return next((Taken(f"{rival.member} took this item.") for rival in rivals), None)
