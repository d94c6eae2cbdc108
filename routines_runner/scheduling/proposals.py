"""Keeping the record of a proposal in step with what people did to its branch.

Whoever reads a branch in order to move it holds `proposals_lock`.
"""

from contextlib import AbstractContextManager, suppress

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.repo import branches, forge, merging, remotes
from routines_runner.repo.git import GitError, git_of, repository_lock
from routines_runner.repo.names import run_ref
from routines_runner.scheduling.context import Context

_ON_THE_FORGE = {forge.PullState.MERGED: Review.ACCEPTED, forge.PullState.CLOSED: Review.REJECTED}


def proposals_lock(project: Project) -> AbstractContextManager[None]:
    return repository_lock(project, "proposals")


def local_base(project: Project, base: str) -> str:
    """`main` for `origin/main`."""
    return remotes.split_remote(project, base)[1]


def is_merged(project: Project, commit: str, base: str) -> bool:
    tips = {branches.resolve_base(project, name) for name in (base, local_base(project, base))}
    return any(merging.is_merged(git_of(project), commit, tip) for tip in tips if tip)


def is_spent(ctx: Context, tip: str, base: str, latest: Proposal | None) -> bool:
    """Whether a branch is only left over from a proposal that has been reviewed."""
    reviewed = latest and latest.state is not Review.PENDING and tip in latest.commits
    return bool(reviewed) or is_merged(ctx.project, tip, base)


def reconcile(ctx: Context, proposal: Proposal) -> Proposal | None:
    """The proposal if it is still pending. One that was reviewed by other means is closed."""
    project = ctx.project
    tip = branches.tip(project, proposal.branch)
    if is_merged(project, tip or proposal.commits[-1], proposal.base):
        close(ctx, proposal, Review.ACCEPTED)
    elif verdict := _forge_verdict(project, proposal):
        close(ctx, proposal, verdict)
    elif tip is None:
        close(ctx, proposal, Review.REJECTED)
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


def close(ctx: Context, proposal: Proposal, review: Review, reason: str | None = None) -> None:
    """Record the review, and drop the branch unless a person is on it or has added to it."""
    tip = branches.tip(ctx.project, proposal.branch)
    if tip and (tip in proposal.commits or is_merged(ctx.project, tip, proposal.base)):
        with suppress(GitError):
            drop_branch(ctx.project, proposal, tip)
    ctx.store.proposals.update(proposal, state=review, reason=reason, updated_at=ctx.now)


def drop_branch(project: Project, proposal: Proposal, tip: str) -> None:
    keep_tip(project, proposal.run, "reviewed", tip)
    branches.move(project, proposal.branch, old=tip, new=None)


def keep_tip(project: Project, run_id: str, label: str, tip: str) -> None:
    git_of(project)("update-ref", run_ref(run_id, label), tip)


def _forge_verdict(project: Project, proposal: Proposal) -> Review | None:
    if proposal.pull_request:
        with suppress(RoutinesError):  # offline, it stays pending until the forge can be asked
            return _ON_THE_FORGE.get(forge.pull_state(project, proposal.pull_request))
    return None
