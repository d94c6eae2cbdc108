"""Push a proposal, keep its pull request up to date, and take in what others pushed."""

from contextlib import suppress

from msgspec.structs import replace

from routines_runner.context import Context
from routines_runner.errors import RoutinesError
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import Delivery, MessageKind, Proposal, Review
from routines_runner.models.routine import Deliver
from routines_runner.models.runs import Run
from routines_runner.proposals import reviews
from routines_runner.repo import branches, merging, remotes
from routines_runner.repo.git import git_of
from routines_runner.repo.messages import commit_message, trailers
from routines_runner.reports import outbox
from routines_runner.system.text import head, one_line

_BODY_BYTES = 60_000  # GitHub takes 65,536 characters


def deliver(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    """Bring the remote up to date, also with what an earlier run could not deliver."""
    run, how = plan.run, plan.routine.deliver
    if how is Deliver.BRANCH:
        return
    with reviews.proposals_lock(ctx.project):
        proposal = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
        if not (proposal and proposal.state is Review.PENDING):
            return
        tip = branches.tip(ctx.project, proposal.branch)
        if not tip or (tip == proposal.pushed and (how is Deliver.PUSH or proposal.pull_request)):
            return
        state, error = Delivery.REFUSED, outbox.OUTBOUND_OFF
        if ctx.settings.outbound:
            try:
                proposal = _push(ctx, proposal)
                if how is Deliver.PR:
                    proposal = _put_pull(ctx, proposal, _answer(ctx, proposal, run, result))
                state, error = Delivery.SENT, ""
            except RoutinesError as failure:
                state, error = Delivery.FAILED, str(failure)
    where = proposal.pull_request or proposal.branch
    message = outbox.new_message(ctx, run, MessageKind.PUSH, where, how, "")
    ctx.store.messages.add(replace(message, state=state, error=error or None))
    if error:
        raise RoutinesError(f"{proposal.branch} was not delivered: {error}")


def adopt_remote_commits(ctx: Context, proposal: Proposal) -> Proposal:
    """Take in what a person has pushed to the proposal's branch, so that no push drops it."""
    if proposal.pushed:
        with suppress(RoutinesError):  # the lease still guards them
            remote = remotes.remote_for(ctx.project, proposal.base)
            return _adopt(ctx, proposal, remotes.fetch_tip(ctx.project, remote, proposal.branch))
    return proposal


def withdraw(ctx: Context, proposal: Proposal) -> None:
    """Close the pull request, and delete the remote branch if it is as the runner left it."""
    if not proposal.pushed:
        return
    if not ctx.settings.outbound:
        raise RoutinesError(f"{proposal.branch} stays on the remote: {outbox.OUTBOUND_OFF}")
    if proposal.pull_request:
        reviews.forge_for(ctx, proposal.routine).close(proposal.pull_request)
    remote = remotes.remote_for(ctx.project, proposal.base)
    if remotes.fetch_tip(ctx.project, remote, proposal.branch) == proposal.pushed:
        remotes.push(ctx.project, remote, proposal.branch, old=proposal.pushed, new=None)


def _adopt(ctx: Context, proposal: Proposal, theirs: str | None) -> Proposal:
    project, pushed, git = ctx.project, proposal.pushed, git_of(ctx.project)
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
            reviews.keep_tip(project, proposal.run, f"pushed-{tip[:10]}", tip)
        branches.move(project, proposal.branch, old=tip, new=new)
    return ctx.store.proposals.update(proposal, pushed=theirs, edited=True)


def _push(ctx: Context, proposal: Proposal) -> Proposal:
    project, remote = ctx.project, remotes.remote_for(ctx.project, proposal.base)
    theirs = remotes.fetch_tip(project, remote, proposal.branch)
    with suppress(RoutinesError):  # they are then refused below
        proposal = _adopt(ctx, proposal, theirs)
    tip = git_of(project)("rev-parse", "--verify", branches.HEADS + proposal.branch)
    ours = {
        commit
        for earlier in ctx.store.proposals.of_project(proposal.project)
        if earlier.branch == proposal.branch
        for commit in (*earlier.commits, earlier.pushed)
    }
    if theirs and not (
        theirs in ours
        or git_of(project).is_ancestor(theirs, tip)
        or reviews.is_merged(project, theirs, proposal.base)
    ):
        fix = f"merge {remote}/{proposal.branch} into it, or delete that"
        raise RoutinesError(f"it has someone else's commits on {remote}; {fix}")
    if theirs != tip:
        remotes.push(project, remote, proposal.branch, old=theirs, new=tip)
    return ctx.store.proposals.update(proposal, pushed=tip)


def _answer(ctx: Context, proposal: Proposal, run: Run, result: RunResult) -> str:
    """Return the answer of the run that last changed the proposal."""
    earlier = ctx.store.runs.get(proposal.run) if proposal.run != run.id else None
    return (earlier or result).answer


def _put_pull(ctx: Context, proposal: Proposal, answer: str) -> Proposal:
    title = one_line(f"{proposal.routine}: {proposal.summary}", 120)
    text = head(answer or proposal.summary, _BODY_BYTES)
    body = f"{text}\n\n---\n{trailers(proposal.routine, proposal.run)}"
    base = reviews.local_base(ctx.project, proposal.base)
    url = reviews.forge_for(ctx, proposal.routine).put(proposal.branch, base, title, body)
    return ctx.store.proposals.update(proposal, pull_request=url)
