"""`after` across a team: follow a teammate's run, if their machine has not enabled the follower."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.chains import follows
from routines_runner.definition.sources import Pushed
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.records import Review
from routines_runner.models.routine import Ending, Routine
from routines_runner.models.runs import Request, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.base import base_of
from routines_runner.repo.branches import HEADS
from routines_runner.repo.names import proposal_branch
from routines_runner.scheduling.end import end_run
from routines_runner.scheduling.queue import queue_event
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.team.listing import Tips
from routines_runner.team.record import Record, RecordError, SharedProposal, TeamRun
from routines_runner.team.remote import Copy, Remote


class Seen(Struct, frozen=True):
    """How far a follower has read the record of a routine that it follows."""

    commit: str | None = None
    runs: tuple[str, ...] = ()  # those that had ended


SeenRecords = dict[str, Seen]  # by routine


def start_following(ctx: Context, switch: Switch) -> None:
    """Pass over the runs that ended while it was off. Call it before the new switch is stored."""
    if not switch.armed.after:
        return
    seen: SeenRecords = {}
    earlier = ctx.switch(switch.routine)
    if earlier and earlier.is_wanted:
        seen = ctx.store.key_values.get(StateKey.FOLLOWED, SeenRecords, switch) or {}
    for name, copy in _changed_records(ctx, switch, seen):
        seen.setdefault(name, _seen_in(copy))
    ctx.store.key_values.set(StateKey.FOLLOWED, seen, switch)


def follow_teammates(ctx: Context, switch: Switch, polled: Tips) -> None:
    """Queue a run for each new ending that got none where it happened. Raises `GitError`.

    Every member who has the follower does so, and the claim lets one of them run it.
    """
    seen = ctx.store.key_values.get(StateKey.FOLLOWED, SeenRecords, switch)
    if seen is None:  # an earlier release enabled it
        start_following(ctx, switch)
        return
    known = {run for each in seen.values() for run in each.runs}  # under any name that it has had
    for name, copy in _changed_records(ctx, switch, seen, polled):
        with ctx.store.transaction():
            if not ctx.enabled_switch(switch.routine):
                return
            for team_run in copy.record.runs:
                if team_run.run not in known and _is_owed(ctx, switch, name, team_run):
                    _queue(ctx, switch, name, copy.record, team_run)
            seen[name] = _seen_in(copy)
            ctx.store.key_values.set(StateKey.FOLLOWED, seen, switch)


def follow_run(ctx: Context, switch: Switch, run_id: str) -> None:
    """Queue a run after that one, though its owner had queued one too. Raises `GitError`."""
    for name, copy in _changed_records(ctx, switch, {}):
        with ctx.store.transaction():
            team_run = copy.record.find_run(run_id)
            if team_run and ctx.enabled_switch(switch.routine):
                _queue(ctx, switch, name, copy.record, team_run)


def _changed_records(
    ctx: Context, switch: Switch, seen: SeenRecords, polled: Tips | None = None
) -> list[tuple[str, Copy]]:
    """Read the records of the routines that it follows, which this member need not have joined."""
    assert switch.upstream
    changed = []
    for name in _followed(ctx, switch, switch.upstream):
        last = seen.get(name, Seen())
        with suppress(RecordError):  # that routine's own members are told
            copy = Remote(ctx.project, name, switch.upstream).read(Copy(last.commit), polled)
            if name not in seen or copy.commit != last.commit:
                changed.append((name, copy))
    return changed


def records_read(ctx: Context, switch: Switch) -> list[str]:
    """Return the routines whose records it has read before."""
    return list(ctx.store.key_values.get(StateKey.FOLLOWED, SeenRecords, switch) or ())


def _followed(ctx: Context, switch: Switch, upstream: str) -> Iterator[str]:
    pushed = Pushed.last_fetched(ctx.project, upstream)
    for name in pushed.names() if pushed else ():
        if any(follows(switch.routine, after, name) for after in switch.armed.after):
            routine = _pushed_routine(ctx, switch, name)
            if routine is None or routine.shared:  # one with an error may have been shared
                yield name


def _pushed_routine(ctx: Context, switch: Switch, name: str) -> Routine | None:
    assert switch.upstream
    definition = ctx.library.on_remote(name, switch.upstream)
    return definition.routine if definition else None


def _seen_in(copy: Copy) -> Seen:
    ended = (team_run.run for team_run in copy.record.runs if team_run.followers is not None)
    return Seen(copy.commit, tuple(ended))


def _is_owed(ctx: Context, switch: Switch, first: str, team_run: TeamRun) -> bool:
    if team_run.followers is None or switch.routine in team_run.followers:
        return False
    row = ctx.store.runs.get(team_run.run)
    if row and not row.elsewhere:  # it ran here, before the follower was enabled
        return False
    endings = (team_run.status, Ending.FINISHED)
    waits_for = (after for after in switch.armed.after if after.on in endings)
    return any(follows(switch.routine, after, first) for after in waits_for)


def _queue(ctx: Context, switch: Switch, first: str, record: Record, team_run: TeamRun) -> None:
    request = Request(payload=_report(first, team_run), depth=team_run.depth + 1)
    proposal = _proposal_with(record, team_run)
    first_routine = _pushed_routine(ctx, switch, first)
    if proposal and proposal.state is Review.PENDING and first_routine:
        request = _starting_from(ctx, request, first_routine, proposal)
    is_accepted = proposal is not None and proposal.state is Review.ACCEPTED
    lacks_changes = team_run.has_changes and not (request.start_commit or is_accepted)
    follower = _pushed_routine(ctx, switch, switch.routine)

    due = ctx.at(ctx.now + timedelta(seconds=switch.standby))
    run = queue_event(due, switch, Trigger.AFTER, f"{team_run.run} {team_run.status}", request)
    if isinstance(run, Run) and not run.ended and lacks_changes and follower and follower.worktree:
        summary = (
            f"It would start from the changes of run {team_run.run} of {first}, "
            f"which only {team_run.member} has."
        )
        end_run(ctx, run, skipped(Reason.ELSEWHERE, summary))


def _proposal_with(record: Record, team_run: TeamRun) -> SharedProposal | None:
    """Return the proposal that the run added to or left as it was, if that has been pushed."""
    proposals = [p for p in record.memory.proposals.values() if p.item == team_run.item]
    for proposal in proposals:
        if proposal.run == team_run.run:
            return proposal
    pending = next((p for p in proposals if p.state is Review.PENDING), None)
    if pending and team_run.has_changes and pending.updated_at < team_run.started_at:
        return None
    return pending


def _starting_from(
    ctx: Context, request: Request, first: Routine, proposal: SharedProposal
) -> Request:
    branch = proposal_branch(ctx.project, first.name, proposal.item)
    if proposal.branch_ending:
        branch += f"-{proposal.branch_ending}"
    request = replace(request, start_commit=proposal.tip, start_ref=HEADS + branch)
    if proposal.bases:
        request = replace(request, start_base=(base_of(ctx.project, first), proposal.bases[-1]))
    return request


def _report(first: str, team_run: TeamRun) -> str:
    heading = f"Run {team_run.run} of {first} {team_run.status}"
    if team_run.reason:
        heading += f" ({team_run.reason})"
    rest = f"{team_run.member} ran it, and its answer and its log are only on that machine."
    return f"{heading}: {team_run.summary}\n\n{rest}"
