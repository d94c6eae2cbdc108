"""Notice that a proposal was merged, closed, deleted or added to by hand, and record that."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.models.records import Proposal, Review
from routines_runner.models.runs import Run
from routines_runner.proposals import debts
from routines_runner.proposals.base import Base, base_and_commit, base_of
from routines_runner.proposals.fork import bases_of
from routines_runner.proposals.open_proposal import DroppedCommitError, OpenProposal, record_review
from routines_runner.proposals.positions import Position, ancestry, plain_positions
from routines_runner.repo import branches, comparing, remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.commits import read_commits
from routines_runner.repo.git import Git, GitError, git_of
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context


def refresh(ctx: Context, record: Proposal, verdict: Review | None) -> OpenProposal | None:
    """Close the proposal if it was reviewed by other means. Return what is still pending.

    `verdict` is what was heard of its pull request. This asks no remote.
    """
    proposal = OpenProposal(ctx, record)
    if proposal.base.tip is None:
        _follow_base(proposal)
    if verdict is None:
        try:
            proposal.remove_dropped()
        except DroppedCommitError:  # whatever would show, merge or push the branch says why
            return proposal
    if _is_merged(proposal):
        proposal.close(Review.ACCEPTED)
        return None
    if verdict:
        return apply_verdict(proposal, verdict)
    if proposal.tip is None:
        return _after_deletion(proposal)
    if proposal.has_a_persons_commits() and not proposal.record.edited:
        proposal.update(edited=True)
    return proposal


def surely_unchanged(ctx: Context, records: Sequence[Proposal]) -> set[str]:
    """Return the ids of some that `refresh` would leave as they are, unless they have a verdict.

    These are where the runner left them, and change a file that their base has not touched since.
    So they cannot have been merged in any form. It takes a few calls of git for all of them.
    """
    git = git_of(ctx.project)
    positions = plain_positions(ctx, records)
    changed = comparing.names_of(git, [(each.fork, each.tip) for each in positions.values()])
    touched = _touched_on_the_base(git, list(positions.values()))
    return {
        id
        for (id, position), files in zip(positions.items(), changed, strict=True)
        if files - touched[position.fork]
    }


def _touched_on_the_base(git: Git, positions: Sequence[Position]) -> dict[str, set[str]]:
    """Return, for each fork, the files that any later commit of the bases has changed."""
    forks = {position.fork for position in positions}
    bases = [position.base for position in positions]
    tips = {tip for base in bases for tip in (base.tip, base.local_tip) if tip}
    if len(forks | tips) <= 1:
        return {fork: set() for fork in forks}
    oldest = (git.ask("merge-base", "--octopus", *forks) or "").split()
    later = {commit.id: commit for commit in read_commits(git, *tips, "--not", *oldest)}
    spans = [(parent, commit.id) for commit in later.values() for parent in commit.parents]
    by_commit: dict[str, set[str]] = defaultdict(set)
    for (_, commit), files in zip(spans, comparing.names_of(git, spans), strict=True):
        by_commit[commit] |= files
    return {
        fork: {file for id in later.keys() - ancestry(later, [fork]) for file in by_commit[id]}
        for fork in forks
    }


def record_unknown_branch(ctx: Context, run: Run, branch: str, base: str) -> OpenProposal | None:
    """Take a branch that the state file does not know for a person's proposal."""
    read_base, tip = base_and_commit(ctx.project, base, HEADS + branch)
    if tip is None or is_left_over(ctx, run, tip, read_base):
        return None
    found = Proposal(
        id=f"{run.id}-{run.attempts}",
        project=run.project,
        routine=run.routine,
        item=run.item_id,
        branch=branch,
        base=base,
        commits=(tip,),
        run=f"before-{run.id}",
        summary=git_of(ctx.project).commits("%s", "-1", tip)[0],
        updated_at=ctx.now,
        edited=True,
    )
    ctx.store.proposals.add(found)
    return OpenProposal(ctx, found)


def is_left_over(ctx: Context, run: Run, tip: str, base: Base) -> bool:
    """Whether the run's branch only remains from a proposal that has been reviewed."""
    latest = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
    if latest and latest.state is not Review.PENDING and tip in latest.commits:
        return True
    return base.has_merged(tip)


def _follow_base(proposal: OpenProposal) -> None:
    """Replace a base that is gone: by its new name, or else by the routine's present base."""
    base = branches.new_name(proposal.project, proposal.record.base) or _present_base(proposal)
    if base and branches.resolve_base(proposal.project, base):
        proposal.update(base=base, bases=bases_of(proposal.ctx, proposal.record))
        proposal.read_tips()


def _present_base(proposal: OpenProposal) -> str | None:
    with suppress(GitError):  # the default branch may be unknown
        if routine := proposal.ctx.library.automatic_routine(proposal.record.routine):
            return base_of(proposal.project, routine)
    return None


def _is_merged(proposal: OpenProposal) -> bool:
    if proposal.tip and proposal.base.tip:
        return proposal.fork.is_merged()
    return proposal.base.has_merged(proposal.tip or proposal.record.commits[-1])


def _after_deletion(proposal: OpenProposal) -> OpenProposal | None:
    """Take the deletion of the only copy for a rejection. Any other is tidying, and is undone."""
    ctx = proposal.ctx
    record = proposal.record
    is_meant_to_be_pushed = ctx.store.debts.get(record.id) or (record.terms and record.terms.pushes)
    if not (record.pushed or is_meant_to_be_pushed):
        proposal.close(Review.REJECTED)
        return None
    tip = last_tip(proposal)
    if tip is None:  # git has pruned all of it
        ctx.store.proposals.remove(record)
        return None
    proposal.move(tip)
    return refresh(ctx, record, None)


def last_tip(proposal: OpenProposal) -> str | None:
    """Return the latest commit of the branch that the repository still has."""
    record = proposal.record
    git = git_of(proposal.project)
    tips = list(record.commits)
    if record.pushed and record.pushed not in tips:  # a person's commit went with a push
        is_latest = git.is_ancestor(tips[-1], record.pushed)
        tips.insert(len(tips) if is_latest else 0, record.pushed)
    existing = git.resolve_all(*tips)
    return next((tip for tip in reversed(tips) if tip in existing), None)


def apply_verdict(proposal: OpenProposal, verdict: Review) -> OpenProposal | None:
    """Apply a verdict that was given elsewhere to the pushed commits, and keep the rest pending."""
    record = proposal.record
    tip = proposal.tip
    if tip is None or _was_pushed(proposal):
        proposal.close(verdict)
        return None
    debt = proposal.ctx.store.debts.get(record.id)
    record_review(proposal.ctx, replace(record, commits=_pushed_commits(record)), verdict)
    edited = proposal.has_a_persons_commits()
    if verdict is Review.REJECTED and not edited:  # they build on what was turned down
        proposal.keep_tip("unreviewed")
        where = run_ref(record.run, "unreviewed")
        remark = f"{record.branch} was rejected before this was pushed. The work is at {where}"
        debts.add_warnings(proposal.ctx, record.run, [remark])
        with suppress(GitError):
            proposal.move(None)
        return None
    rest = replace(
        record,
        id=f"{record.id}+",
        commits=(tip,),
        superseded=0,
        edited=edited,
        pushed=None,
        pull_request=None,
        renamed_to=None,
        shown=None,
    )
    with proposal.ctx.store.transaction():
        proposal.ctx.store.proposals.add(rest)
        if debt:
            debts.owe_delivery(proposal.ctx, rest, rest.run)
    return OpenProposal(proposal.ctx, rest)


def _was_pushed(proposal: OpenProposal) -> bool:
    record = proposal.record
    theirs = remotes.last_known_tip(proposal.project, proposal.base.remote, record.remote_branch)
    return proposal.tip in (record.pushed, theirs)


def _pushed_commits(record: Proposal) -> tuple[str, ...]:
    if record.pushed in record.commits:
        return record.commits[: record.commits.index(record.pushed) + 1]
    return record.commits[:1]
