"""The commits that a proposal has only because its runs started from them.

A run that an event fired starts from a pull request's head, or from the work of the run that it
follows. Merging its proposal merges those commits too.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.base import base_and_commit
from routines_runner.proposals.fork import Fork, bases_of
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.proposals.positions import reachable
from routines_runner.proposals.turns import mark_of, runs_of
from routines_runner.repo.commits import Commit
from routines_runner.store.context import Context

_HEAD_OF_A_PULL = re.compile(r"refs/pull/(\d+)/head")


class Source(Struct, frozen=True):
    name: str  # such as "pull request 7"
    needs_a_look: bool  # it is someone else's, or was rejected, so no routine's file vouches for it


class Borrowed(Struct, frozen=True):
    source: Source
    commits: tuple[Commit, ...]  # as they are on the branch now, parents first


def runs_with_a_start(ctx: Context, proposal: Proposal, runs: Sequence[Run]) -> list[Run]:
    """Return those of its runs that an event gave a commit. A dropped one leaves that behind."""
    dropped = filter(None, map(ctx.store.runs.get, proposal.dropped_runs))
    return [run for run in (*runs, *dropped) if run.request.start_commit]


def borrowed_by(
    ctx: Context, runs: Sequence[Run], of_others: Sequence[Commit], as_saved: Mapping[str, Commit]
) -> tuple[Borrowed, ...]:
    """Sort the commits that none of a proposal's runs made by where they came from.

    `as_saved` has what the runs started from. A person's own commits are in none of the results.
    """
    if not of_others:
        return ()
    sources: dict[tuple[str, str], Source] = {}
    for run in runs:
        for start, source in _starts(ctx, run):
            for commit in reachable(as_saved, start):
                sources.setdefault(mark_of(commit), source)
    found: dict[Source, list[Commit]] = {}
    for commit in of_others:
        if mark_of(commit) in sources:
            found.setdefault(sources[mark_of(commit)], []).append(commit)
    return tuple(Borrowed(source, tuple(commits)) for source, commits in found.items())


def needing_a_look(ctx: Context, proposal: Proposal, borrowed: Sequence[Borrowed]) -> list[str]:
    """Name the sources that only a person may merge, less those that were squashed in since."""
    names = []
    for each in borrowed:
        if each.source.needs_a_look:
            last = each.commits[-1].id
            base, _ = base_and_commit(ctx.project, proposal.base, last)
            if not base.has_merged(last):
                names.append(each.source.name)
    return names


def fork_for(proposal: OpenProposal, run: Run) -> Fork:
    """Return where the work begins that the run is to carry on.

    A pull request's new head replaces the earlier ones, so what its author took out stays out.
    """
    if run.trigger is not Trigger.GITHUB or run.request.start_commit is None:
        return proposal.fork
    ctx = proposal.ctx
    record = proposal.record
    runs = runs_with_a_start(ctx, record, runs_of(ctx, record))
    heads = [earlier.request.start_commit for earlier in runs]
    known = [*bases_of(ctx, record), *filter(None, heads)]
    return Fork(proposal.base, proposal.require_tip(), known, record.commits)


def _starts(ctx: Context, run: Run) -> Iterator[tuple[str, Source]]:
    """Yield the commit that the run started from, after those of the runs that led to it."""
    start = run.request.start_commit
    if start is None:
        return
    if pull := _HEAD_OF_A_PULL.fullmatch(run.request.start_ref or ""):
        yield start, Source(f"pull request {pull[1]}", needs_a_look=True)
        return
    followed = _run_followed_by(ctx, run)
    if followed:
        yield from _starts(ctx, followed)
    if rejected := ctx.store.proposals.rejected_with(run.project, start):
        yield start, Source(f"the rejected work of {rejected.routine}", needs_a_look=True)
    else:
        whose = followed.routine if followed else "an earlier run"
        yield start, Source(f"the work of {whose}", needs_a_look=False)


def _run_followed_by(ctx: Context, run: Run) -> Run | None:
    first_turn = ctx.store.runs.get(run.thread_id)
    if first_turn is None or first_turn.trigger is not Trigger.AFTER:
        return None
    return ctx.store.runs.get(first_turn.occurrence.partition(" ")[0])
