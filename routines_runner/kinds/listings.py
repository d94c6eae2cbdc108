"""The point from which `gate` and `for_each` look for work, when they go by the last success.

One item's success must not move that point past the others. So it stays where an item was found,
for as long as that item is listed and not finished.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.kinds import items
from routines_runner.models.plan import RunPlan
from routines_runner.models.records import ItemState
from routines_runner.models.runs import Item, Run
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system.item_ids import hash_of


class _Point(Struct, frozen=True):
    """What `ROUTINE_LAST_COMMIT` and `ROUTINE_LAST_RUN_AT` say."""

    commit: str | None
    at: datetime | None


class _Backlog(Struct, frozen=True):
    since: _Point
    hashes: frozenset[str]  # of the items that were found from there, and are not done


class _Progress(Struct, frozen=True):
    reached: _Point  # by the last listing that found new work
    backlogs: tuple[_Backlog, ...] = ()  # the oldest first


def as_asked(ctx: Context, plan: RunPlan) -> RunPlan:
    """Return the plan as its `gate` and `for_each` are to see it."""
    progress = _progress(ctx, plan.run) if plan.routine.for_each else None
    if progress is None:
        return plan
    states = _states(ctx, plan.run)
    unfinished = (each for each in progress.backlogs if _has_work(each, states))
    since = next((backlog.since for backlog in unfinished), progress.reached)
    commit = None
    if since.commit and plan.memory.commit:
        commit = git_of(ctx.project).resolve(since.commit)  # git may have collected it
    return replace(plan, last_success_at=since.at, memory=replace(plan.memory, last_commit=commit))


def record(ctx: Context, asked: RunPlan, listed: Sequence[Item]) -> None:
    """Note what a listing has found. Call it in a transaction, before any item is reserved."""
    run = asked.run
    since = _Point(asked.memory.last_commit, asked.last_success_at)
    before = _progress(ctx, run) or _Progress(since)
    listed_states = items.states_of(ctx, run, listed)
    new = {hash_of(item.id) for item, state in listed_states.items() if state is ItemState.OPEN}
    states = _states(ctx, run)
    still_wanted = set(new)
    if before.backlogs and not _covers(ctx, asked.memory.commit, before.reached.commit):
        still_wanted.update(*(backlog.hashes for backlog in before.backlogs))
    backlogs = _what_is_left(before.backlogs, states, since, still_wanted)
    known = {each for hashes in backlogs.values() for each in hashes}
    if new - known:
        backlogs[since] = backlogs.get(since, frozenset()) | (new - known)
    after = _Progress(
        reached=_Point(asked.memory.commit, asked.now) if new else before.reached,
        backlogs=tuple(_Backlog(point, hashes) for point, hashes in backlogs.items()),
    )
    if after != before:
        ctx.store.key_values.set(StateKey.LISTED, after, run)


def _covers(ctx: Context, commit: str | None, earlier: str | None) -> bool:
    """Whether it has the earlier commit. A run that starts from another branch sees less."""
    return not (commit and earlier) or git_of(ctx.project).is_ancestor(earlier, commit)


def _what_is_left(
    backlogs: Iterable[_Backlog], states: dict[str, ItemState], since: _Point, listed: set[str]
) -> dict[_Point, frozenset[str]]:
    """Drop the items that are done, and the open ones that the listing from `since` has lost."""
    left = {}
    is_covered = False
    for backlog in backlogs:
        is_covered = is_covered or backlog.since.at == since.at
        hashes = {each for each in backlog.hashes if states.get(each) is not ItemState.DONE}
        if is_covered:
            hashes -= {each for each in hashes if _is_open(each, states)} - listed
        if hashes:
            left[backlog.since] = frozenset(hashes)
    return left


def _progress(ctx: Context, run: Run) -> _Progress | None:
    return ctx.store.key_values.get(StateKey.LISTED, _Progress, run)


def _states(ctx: Context, run: Run) -> dict[str, ItemState]:
    records = ctx.store.items.of_routine(run.project, run.routine)
    return {hash_of(record.item): record.state for record in records}


def _is_open(item_hash: str, states: dict[str, ItemState]) -> bool:
    return states.get(item_hash, ItemState.OPEN) is ItemState.OPEN


def _has_work(backlog: _Backlog, states: dict[str, ItemState]) -> bool:
    """Whether one of its items needs a run, or has one that may yet fail."""
    return any(
        _is_open(each, states) or states[each] is ItemState.RESERVED for each in backlog.hashes
    )
