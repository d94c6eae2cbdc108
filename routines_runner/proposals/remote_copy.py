"""The remote's copy of a proposal: take in what others have pushed to it, or withdraw it."""

import shlex
from contextlib import suppress

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Deliver
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import merging, remotes
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.forge import PullState
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context


def fetch_tip(project: Project, record: Proposal) -> str | None:
    """Return where the remote's copy is now, or None if there is none."""
    remote = remotes.remote_for(project, record.base)
    return remotes.fetch_tip(project, remote, record.remote_branch)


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
    commits = tuple(dict.fromkeys([*proposal.record.commits, proposal.require_tip()]))
    proposal.update(commits=commits, pushed=theirs, edited=True)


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
        f"has dropped; do not merge it there until the daemon has replaced it, or `{push}` has"
    )


def withdraw(ctx: Context, record: Proposal) -> None:
    """Close the pull request, and delete the remote branch if it is as the runner left it."""
    remote = remotes.remote_for(ctx.project, record.base)
    theirs = remotes.fetch_tip(ctx.project, remote, record.remote_branch)
    is_the_runners = theirs is not None and theirs in (record.pushed, *record.commits)
    url = record.pull_request
    if is_the_runners and not url and record.terms and record.terms.deliver is Deliver.PR:
        with suppress(RoutinesError):  # deleting the branch closes it too
            url = ctx.forge().find(record.remote_branch)  # the answer to its opening may be lost
    if url and not _was_taken_over(ctx, url) and ctx.forge().state(url) is PullState.OPEN:
        ctx.forge().close(url)
    if is_the_runners:
        remotes.push(ctx.project, remote, record.remote_branch, old=theirs, new=None)


def _was_taken_over(ctx: Context, url: str) -> bool:
    """Whether a later proposal found the pull request still open, and so is reviewed in it."""
    return any(each.pull_request == url for each in ctx.store.proposals.pending(ctx.project.id))
