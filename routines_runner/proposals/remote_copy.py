"""The remote's copy of a proposal: take in what others have pushed to it, or withdraw it."""

import shlex
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.messages import outbox
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import merging, remotes
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context


def fetch_tip(project: Project, record: Proposal) -> str | None:
    """Return where the remote's copy is now, or None if there is none."""
    remote = remotes.remote_for(project, record.base)
    return remotes.fetch_tip(project, remote, record.remote_branch)


def fetch_and_adopt(proposal: OpenProposal) -> None:
    """Take in what a person has pushed to the branch, so that no push drops it."""
    if proposal.record.pushed:
        with suppress(RoutinesError):  # the lease still guards their commits
            name = proposal.record.remote_branch
            adopt(proposal, remotes.fetch_tip(proposal.project, proposal.base.remote, name))


def adopt(proposal: OpenProposal, theirs: str | None) -> None:
    """Bring the remote's tip into the branch, if someone else has put it there."""
    pushed = proposal.record.pushed
    tip = proposal.tip
    if not (pushed and tip and theirs):
        return
    if theirs in (pushed, *proposal.record.commits):
        return
    git = git_of(proposal.project)
    if git.is_ancestor(theirs, tip):
        pass  # a person has pulled it already
    elif git.is_ancestor(tip, theirs):
        proposal.move(theirs)
    elif tip == pushed:  # they rewrote it, and nothing has been added here
        proposal.keep_tip(f"pushed-{tip[:10]}")
        proposal.move(theirs)
    else:
        message = proposal.message(f"Merge what was pushed to {proposal.record.branch}")
        proposal.move(merging.merge(git_as_user(proposal.project), tip, theirs, message, pushed))
    proposal.update(pushed=theirs, edited=True)


def describe_stale(proposal: OpenProposal) -> str | None:
    """Say so if the remote's copy holds a commit that the base has dropped and the branch lacks."""
    record = proposal.record
    if not record.pushed:
        return None
    remote = proposal.base.remote
    theirs = remotes.last_known_tip(proposal.project, remote, record.remote_branch)
    if theirs is None or theirs == proposal.tip:
        return None
    dropped = proposal.fork_at(theirs).dropped
    if not dropped:
        return None
    lease = f"--force-with-lease={record.remote_branch}:{record.pushed[:10]}"
    push = shlex.join(["git", "push", lease, remote, f"{record.branch}:{record.remote_branch}"])
    return (
        f"{remote}/{record.remote_branch} still holds {dropped[0][:10]}, which {record.base} "
        f"has dropped; do not merge it there until you have run `{push}`"
    )


def withdraw(ctx: Context, record: Proposal) -> None:
    """Close the pull request, and delete the remote branch if it is as the runner left it."""
    if not record.pushed:
        return
    if not ctx.settings.outbound:
        raise RoutinesError(f"{record.branch} stays on the remote: {outbox.OUTBOUND_OFF}")
    if record.pull_request:
        ctx.forge().close(record.pull_request)
    remote = remotes.remote_for(ctx.project, record.base)
    if remotes.fetch_tip(ctx.project, remote, record.remote_branch) == record.pushed:
        remotes.push(ctx.project, remote, record.remote_branch, old=record.pushed, new=None)
