"""Notice that a proposal was merged, closed, deleted or added to, and record that.

Whoever reads a branch in order to move it holds `proposals_lock`.
"""

from contextlib import AbstractContextManager, suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.proposals.base import DroppedCommitError, follow_base, keep_tip, remove_dropped
from routines_runner.repo import branches, merging, remotes
from routines_runner.repo.forge import PullState
from routines_runner.repo.git import GitError, git_of, repository_lock
from routines_runner.store.context import Context

_ON_THE_FORGE = {PullState.MERGED: Review.ACCEPTED, PullState.CLOSED: Review.REJECTED}


def proposals_lock(project: Project) -> AbstractContextManager[None]:
    return repository_lock(project, "proposals")


def local_base(project: Project, base: str) -> str:
    """`main` for `origin/main`."""
    return remotes.split_remote(project, base)[1]


def is_merged(project: Project, commit: str, base: str) -> bool:
    tips = {branches.resolve_base(project, name) for name in (base, local_base(project, base))}
    return any(merging.is_merged(git_of(project), commit, tip) for tip in tips if tip)


def is_left_over(ctx: Context, tip: str, base: str, latest: Proposal | None) -> bool:
    """Whether a branch is only left over from a proposal that has been reviewed."""
    reviewed = latest and latest.state is not Review.PENDING and tip in latest.commits
    return bool(reviewed) or is_merged(ctx.project, tip, base)


def reconcile(ctx: Context, proposal: Proposal) -> Proposal | None:
    """Close the proposal if it was reviewed by other means. Return it if it is still pending."""
    project, verdict = ctx.project, _verdict_on_remote(ctx, proposal)
    proposal = follow_base(ctx, proposal)
    try:
        proposal = proposal if verdict else remove_dropped(ctx, proposal)
    except DroppedCommitError:  # whatever would show, merge or push the branch says why
        return proposal
    tip = branches.tip(project, proposal.branch)
    if is_merged(project, tip or proposal.commits[-1], proposal.base):
        close(ctx, proposal, Review.ACCEPTED, tip)
    elif verdict and tip and not _was_pushed(project, proposal, tip):
        return _close_pushed_part(ctx, proposal, verdict, tip)
    elif verdict:
        close(ctx, proposal, verdict, tip)
    elif tip is None and proposal.pull_request:  # which is where it is reviewed
        branches.move(project, proposal.branch, old=None, new=proposal.commits[-1])
        return proposal
    elif tip is None:
        close(ctx, proposal, Review.REJECTED, tip)
    elif tip not in proposal.commits and not proposal.edited:
        return ctx.store.proposals.update(proposal, edited=True)
    else:
        return proposal
    return None


def pending_proposals(ctx: Context, routine: str | None = None) -> list[Proposal]:
    if not ctx.store.proposals.pending(ctx.project.id):
        return []
    with proposals_lock(ctx.project):
        pending = ctx.store.proposals.pending(ctx.project.id)
        found = (reconcile(ctx, p) for p in pending if routine in (None, p.routine))
        return [proposal for proposal in found if proposal]


def close(
    ctx: Context, proposal: Proposal, review: Review, tip: str | None, reason: str | None = None
) -> None:
    """Record the review of `tip`, and drop the branch unless a person is on it or has moved it."""
    if tip:
        proposal = replace(proposal, commits=(*proposal.commits, tip))
        with suppress(GitError):
            drop_branch(ctx.project, proposal, tip)
    _record(ctx, proposal, review, reason)


def drop_branch(project: Project, proposal: Proposal, tip: str) -> None:
    keep_tip(project, proposal.run, "reviewed", tip)
    branches.move(project, proposal.branch, old=tip, new=None)


def _record(ctx: Context, proposal: Proposal, review: Review, reason: str | None = None) -> None:
    with ctx.store.transaction():
        ctx.store.proposals.put(replace(proposal, state=review, reason=reason, updated_at=ctx.now))
        for run in ctx.store.runs.unread(proposal.project):
            if run.succeeded and run.commit in proposal.commits:
                ctx.store.runs.update(run, unread=False)


def _verdict_on_remote(ctx: Context, proposal: Proposal) -> Review | None:
    """The verdict on its pull request. The base is fetched if it may have been merged there."""
    verdict = None
    with suppress(RoutinesError):  # offline, it stays pending until the remote can be asked
        if url := proposal.pull_request:
            verdict = _ON_THE_FORGE.get(ctx.forge().state(url))
        if verdict is Review.ACCEPTED or (proposal.pushed and not url):
            remotes.fetch_base(ctx.project, proposal.base)
    return verdict


def _was_pushed(project: Project, proposal: Proposal, tip: str) -> bool:
    remote = remotes.remote_for(project, proposal.base)
    return tip in (proposal.pushed, remotes.last_known_tip(project, remote, proposal.remote_branch))


def _close_pushed_part(
    ctx: Context, proposal: Proposal, verdict: Review, tip: str
) -> Proposal | None:
    """Apply a pull request's verdict to the pushed commits, and keep the rest pending."""
    commits, edited = proposal.commits, proposal.edited or tip not in proposal.commits
    seen = commits.index(proposal.pushed) + 1 if proposal.pushed in commits else 1
    _record(ctx, replace(proposal, commits=commits[:seen]), verdict)
    if verdict is Review.REJECTED and not edited:  # they build on what was turned down
        keep_tip(ctx.project, proposal.run, "unreviewed", tip)
        with suppress(GitError):
            branches.move(ctx.project, proposal.branch, old=tip, new=None)
        return None
    rest = replace(proposal, id=f"{proposal.id}+", commits=(tip,), superseded=0, edited=edited)
    rest = replace(rest, pushed=None, pull_request=None, renamed_to=None, shown=None)
    ctx.store.proposals.add(rest)
    return rest
