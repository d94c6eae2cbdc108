"""Take in what others have pushed to a proposal's branch, or withdraw it from the remote."""

import shlex
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.messages import outbox
from routines_runner.models.records import Proposal
from routines_runner.proposals.base import fork_of, keep_tip
from routines_runner.repo import branches, merging, remotes
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.messages import commit_message
from routines_runner.store.context import Context


def adopt_remote_commits(ctx: Context, proposal: Proposal) -> Proposal:
    """Take in what a person has pushed to the proposal's branch, so that no push drops it."""
    if proposal.pushed:
        with suppress(RoutinesError):  # the lease still guards them
            remote = remotes.remote_for(ctx.project, proposal.base)
            return adopt(
                ctx, proposal, remotes.fetch_tip(ctx.project, remote, proposal.remote_branch)
            )
    return proposal


def describe_stale(ctx: Context, proposal: Proposal) -> str | None:
    """Say so if the remote's copy holds a commit that the base has dropped and the branch lacks."""
    if not proposal.pushed:
        return None
    remote = remotes.remote_for(ctx.project, proposal.base)
    theirs = remotes.last_known_tip(ctx.project, remote, proposal.remote_branch)
    if theirs is None or theirs == branches.tip(ctx.project, proposal.branch):
        return None
    if not (dropped := fork_of(ctx, proposal, theirs).dropped):
        return None
    lease = f"--force-with-lease={proposal.remote_branch}:{proposal.pushed[:10]}"
    push = shlex.join(["git", "push", lease, remote, f"{proposal.branch}:{proposal.remote_branch}"])
    return (
        f"{remote}/{proposal.remote_branch} still holds {dropped[0][:10]}, which {proposal.base} "
        f"has dropped; do not merge it there until you have run `{push}`"
    )


def withdraw(ctx: Context, proposal: Proposal) -> None:
    """Close the pull request, and delete the remote branch if it is as the runner left it."""
    if not proposal.pushed:
        return
    if not ctx.settings.outbound:
        raise RoutinesError(f"{proposal.branch} stays on the remote: {outbox.OUTBOUND_OFF}")
    if proposal.pull_request:
        ctx.forge().close(proposal.pull_request)
    remote = remotes.remote_for(ctx.project, proposal.base)
    if remotes.fetch_tip(ctx.project, remote, proposal.remote_branch) == proposal.pushed:
        remotes.push(ctx.project, remote, proposal.remote_branch, old=proposal.pushed, new=None)


def adopt(ctx: Context, proposal: Proposal, theirs: str | None) -> Proposal:
    project, pushed, git = ctx.project, proposal.pushed, git_as_user(ctx.project)
    tip = branches.tip(project, proposal.branch)
    if not (pushed and tip and theirs) or theirs in (pushed, *proposal.commits):
        return proposal
    if not git.is_ancestor(theirs, tip):
        new = theirs
        if tip != pushed and not git.is_ancestor(tip, theirs):
            summary = f"Merge what was pushed to {proposal.branch}"
            message = commit_message(summary, proposal.routine, proposal.run)
            new = merging.merge(git, tip, theirs, message, since=pushed)
        elif not git.is_ancestor(tip, theirs):
            keep_tip(project, proposal.run, f"pushed-{tip[:10]}", tip)
        branches.move(project, proposal.branch, old=tip, new=new)
    return ctx.store.proposals.update(proposal, pushed=theirs, edited=True)
