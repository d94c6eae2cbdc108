"""The runs that made a proposal: what each said, committed, and was told by later routines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from routines_runner.models import threads
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.proposals.debts import lasting_warnings
from routines_runner.proposals.positions import reachable
from routines_runner.repo.commits import Commit
from routines_runner.repo.messages import runs_named_in
from routines_runner.store.context import Context


class Turn(Struct, frozen=True):
    """One run's part in a proposal."""

    run: Run
    warnings: tuple[str, ...]
    commits: tuple[Commit, ...]  # as they are on the branch now; none if it only talked or failed
    verdicts: tuple[Run, ...]  # the runs that `after` started on its result
    for_others: str  # its answer, unless that was only for the person who replied


def runs_of(ctx: Context, proposal: Proposal, ending: Run | None = None) -> list[Run]:
    """Return the runs whose work it has and the rest of their threads, oldest first.

    `ending` stands in for the stored row of a run that has yet to be settled.
    """
    runs = ctx.store.runs
    authors = runs.with_commits(proposal.project, proposal.commits[proposal.superseded :])
    # An item's or a follower's proposal may hold another run's commit.
    authors = [r for r in authors if (r.routine, r.item_id) == (proposal.routine, proposal.item)]
    # These are all that is known of a teammate's runs.
    known_by_id = [proposal.run] if proposal.superseded else [proposal.id, proposal.run]
    authors += filter(None, map(runs.get, known_by_id))
    authors += [earlier for author in authors for earlier in _cut_off_before(ctx, author)]
    found: dict[str, Run] = {}
    for author in authors:
        if author.id not in found:
            found |= {turn.id: turn for turn in runs.thread(author)}
    if ending and (ending.id in found or ending.thread_id in found):
        found[ending.id] = ending
    as_they_ran = [run.as_it_ran for run in found.values() if run.id not in proposal.dropped_runs]
    begun = [run for run in as_they_ran if run.started_at and run.ended]
    return sorted(begun, key=lambda run: run.at)


def turns_of(
    ctx: Context,
    proposal: Proposal,
    runs: Sequence[Run],
    on_the_branch: Sequence[Commit],
    as_saved: Mapping[str, Commit],
) -> tuple[Turn, ...]:
    """Give each run its commits and verdicts. `as_saved` has the commits that the runs made."""
    debt = ctx.store.debts.get(proposal.id)
    commits = _commits_by_run(on_the_branch, runs, as_saved)
    return tuple(
        Turn(
            run=run,
            warnings=lasting_warnings(run, debt),
            commits=tuple(commits.get(run.id, ())),
            verdicts=tuple(_verdicts_on(ctx, run)),
            for_others=_text_for_others(run, runs),
        )
        for run in runs
    )


def _commits_by_run(
    commits: Sequence[Commit], runs: Sequence[Run], as_saved: Mapping[str, Commit]
) -> dict[str | None, list[Commit]]:
    """Sort commits by the id of the run that made them. They may have been rebased since."""
    by_mark = {
        mark_of(commit): run.id
        for run in filter(threads.is_done, runs)
        for commit in reachable(as_saved, run.commit or "", but=[run.base_commit or ""])
    }
    ids = {run.id for run in runs}
    found = defaultdict(list)
    for commit in commits:
        named = (id for id in runs_named_in(commit.message) if id in ids)
        # An agent's own commit has no trailer.
        found[next(named, by_mark.get(mark_of(commit)))].append(commit)
    return found


def _cut_off_before(ctx: Context, run: Run) -> Iterator[Run]:
    """Yield the runs whose unfinished changes it carried on from, the latest first."""
    while situation := ctx.store.situations.get(run.id):
        id = situation.start.unfinished_run if situation.start else None
        earlier = ctx.store.runs.get(id) if id else None
        if earlier is None:
            return
        yield earlier
        run = earlier


def mark_of(commit: Commit) -> tuple[str, str]:
    """Return what a rebase leaves as it was."""
    return commit.authored_at, commit.subject


def _verdicts_on(ctx: Context, run: Run) -> list[Run]:
    followers = (follower.as_it_ran for follower in ctx.store.runs.following(run))
    return [follower for follower in followers if follower.started_at or not follower.ended]


def _text_for_others(run: Run, runs: Sequence[Run]) -> str:
    if not threads.is_done(run) and not threads.gives_a_description(run, run.answer):
        return ""
    thread = [other for other in runs if other.thread_id == run.thread_id]
    so_far = thread[: thread.index(run) + 1]
    return threads.text_for_others(run, run.answer, so_far) or ""
