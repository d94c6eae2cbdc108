"""Make the branch and its record here match a proposal that another clone has pushed."""

from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Debt, Proposal, Review
from routines_runner.proposals import debts, refreshing, remote_copy
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo import merging
from routines_runner.repo.commits import git_as_user
from routines_runner.repo.forge import Forge
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context


def take_in_pending(ctx: Context, theirs: Proposal, forge: Forge | None) -> bool:
    """Put the branch where they pushed it, and return whether that could be done."""
    proposals = ctx.store.proposals
    on_the_remote = remote_copy.fetch_tip(ctx.project, theirs)
    if not (on_the_remote and git_of(ctx.project).is_ancestor(theirs.commits[-1], on_the_remote)):
        return False
    rival = proposals.pending_for(theirs.project, theirs.routine, theirs.item)
    if rival and rival.id == theirs.id:
        rival = None
    if rival and rival.pushed:
        return False  # until it is known how that one ended
    own = rival or proposals.get(theirs.id)
    debt = ctx.store.debts.get(own.id) if own else None
    joined = _join(_opened(ctx, own, debt), debt, theirs) if own and debt else None
    if joined:
        theirs = replace(theirs, commits=(*theirs.commits, joined))
    elif not _move_branch(OpenProposal(ctx, theirs)):
        return False
    if forge and not theirs.pull_request:
        with suppress(RoutinesError):  # this machine may have no `gh`
            theirs = replace(theirs, pull_request=forge.find(theirs.remote_branch))
    with ctx.store.transaction():
        if rival:
            proposals.remove(rival)
        proposals.put(theirs)
        for run_id in debt.runs if debt and joined else ():
            debts.owe_delivery(ctx, theirs, run_id)
    return True


def _join(own: OpenProposal, debt: Debt, theirs: Proposal) -> str | None:
    """Merge their commit into what runs here have added and not pushed, and return the result.
    If the two conflict, those runs say where their work is kept. Safe to repeat.
    """
    if not _has_unpushed_work(own, debt, theirs):
        return None
    if not (own.tip and _is_the_runners(own.tip, own.record)):
        return None
    git = git_as_user(own.project)
    pushed = theirs.commits[-1]
    if git.is_ancestor(pushed, own.tip):
        return own.tip
    message = own.message(f"Merge what was pushed to {theirs.branch}")
    try:
        own.rewrite(merging.merge(git, own.tip, pushed, message))
    except merging.ConflictError as error:
        label = f"before-{own.tip[:10]}"
        own.keep_tip(label)
        where = run_ref(own.record.run, label)
        remark = f"a teammate pushed to {theirs.branch} first, and {error}. The work is at {where}"
        for run_id in debt.runs:
            debts.add_warnings(own.ctx, run_id, [remark])
        return None
    return own.tip


def take_in_reviewed(ctx: Context, theirs: Proposal, known: Proposal | None) -> bool:
    """Record their verdict, and return whether that could be done."""
    proposals = ctx.store.proposals
    if known is None and proposals.pending_for(theirs.project, theirs.routine, theirs.item):
        return False  # it would pass for the later of the two
    if known and known.state is Review.PENDING:
        debt = ctx.store.debts.get(known.id)
        proposal = _opened(ctx, known, debt)
        if _has_unpushed_work(proposal, debt, theirs):
            refreshing.apply_verdict(proposal, theirs.state)
            reviewed = proposals.get(known.id) or known
            theirs = replace(theirs, commits=(*reviewed.commits, theirs.commits[-1]))
        else:
            _drop_branch(proposal)
            ctx.store.runs.mark_read_by_commit(known.project, known.commits)
    with ctx.store.transaction():
        proposals.put(theirs)
        if theirs.state is Review.REJECTED:
            debts.owe_after_a_rejection(ctx)
    return True


def _opened(ctx: Context, own: Proposal, debt: Debt | None) -> OpenProposal:
    """Open it, and restore a branch that has unpushed work. Deleting that was only tidying."""
    proposal = OpenProposal(ctx, own)
    if debt and debt.runs and proposal.tip is None and (tip := refreshing.last_tip(proposal)):
        proposal.move(tip)
    return proposal


def _has_unpushed_work(proposal: OpenProposal, debt: Debt | None, theirs: Proposal) -> bool:
    """Whether a run here has added something that the teammate never saw."""
    if not (debt and debt.runs and proposal.tip):
        return False
    return not git_of(proposal.project).is_ancestor(proposal.tip, theirs.commits[-1])


def forget_if_withdrawn(ctx: Context, known: Proposal) -> bool:
    if remote_copy.fetch_tip(ctx.project, known):
        return False
    _drop_branch(OpenProposal(ctx, known))
    ctx.store.proposals.remove(known)
    return True


def _move_branch(theirs: OpenProposal) -> bool:
    """Move it to their tip, unless it has a person's commits. The next run here merges those."""
    record = theirs.record
    here = theirs.tip
    wanted = record.commits[-1]
    if here and not git_of(theirs.project).is_ancestor(here, wanted):
        earlier = theirs.ctx.store.proposals.latest(record.project, record.routine, record.item)
        if not (earlier and _is_the_runners(here, earlier)):
            return False
        theirs.keep_tip(f"before-{here[:10]}")
    if here != wanted:
        theirs.move(wanted)
    return True


def _drop_branch(proposal: OpenProposal) -> None:
    """Delete the branch, unless a person is on it or has added to it."""
    if proposal.tip and _is_the_runners(proposal.tip, proposal.record):
        with suppress(GitError):
            proposal.drop_branch()


def _is_the_runners(tip: str, record: Proposal) -> bool:
    return tip in (*record.commits, record.pushed)
