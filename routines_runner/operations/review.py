"""Show, accept or reject a proposal."""

from msgspec import Struct

from routines_runner.context import Context
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.records import Proposal, Review
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import context_of, routine_name
from routines_runner.proposals import remote_copy, reviews
from routines_runner.repo import branches, merging
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message
from routines_runner.system.text import clean

_LONGEST_REASON = 2000


class Reviewed(Struct, frozen=True):
    proposal: Proposal
    commit: str  # the new tip of the base, or the tip that was dropped
    remarks: list[str]


def find_proposal(ctx: Context, name: str, item: str | None) -> Proposal:
    name = routine_name(ctx, name)
    pending = [p for p in reviews.pending_proposals(ctx, name) if item in (None, p.item)]
    if len(pending) > 1:
        items = merging.some_of([proposal.item for proposal in pending])
        raise UsageError(f"{name} has several proposals; choose one with --item: {items}")
    if not pending:
        which = f" for the item '{item}'" if item else ""
        raise UsageError(f"{name} has no pending proposal{which}; `routines inbox` lists them")
    return pending[0]


def proposal_diff(ctx: Context, proposal: Proposal, *options: str) -> str:
    base = branches.resolve_base(ctx.project, proposal.base)
    if base is None:
        raise GitError(f"{proposal.base}, the base of {proposal.branch}, is gone; restore it")
    tip = branches.HEADS + proposal.branch
    return merging.diff(git_of(ctx.project), base, tip, *options)


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> str:
    """A routine's pending proposal against its base, or what one run changed."""
    run = ctx.store.runs.get(name_or_run)
    if run is None:
        return proposal_diff(ctx, find_proposal(ctx, name_or_run, item), *options)
    if not (run.commit and run.base_commit):
        raise UsageError(f"run {run.id} saved no changes")
    git = git_of(context_of(ctx, run).project)
    if git.resolve(run.commit) is None:
        raise UsageError(f"the commit of run {run.id} is no longer in the repository")
    return merging.diff(git, run.base_commit, run.commit, *options)


def accept(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    squash: bool = False,
    seen: str | None = None,
) -> Reviewed:
    """`seen` is the tip that the person looked at, if that is known."""
    require_a_person(ctx.store, "accept a proposal")
    proposal, project = find_proposal(ctx, name, item), ctx.project
    base = reviews.local_base(project, proposal.base)
    with reviews.proposals_lock(project):
        proposal, tip = _current(ctx, proposal, seen)
        old = branches.tip(project, base)
        if old is None:
            raise UsageError(f"{base} is no local branch; merge {proposal.branch} by hand")
        try:
            new = _merged(ctx, proposal, old, tip, squash=squash)
            merging.advance(project, base, old=old, new=new)
        except GitError as error:
            refusal = f"{proposal.branch} was not merged into {base}, and nothing changed"
            raise RoutinesError(f"{refusal}: {error}") from None
        reviews.close(ctx, proposal, Review.ACCEPTED, tip)
    remarks = []
    if base != proposal.base:
        remarks.append(f"Runs start from {proposal.base}, so push {base} for them to see this.")
    if squash and proposal.pull_request:
        remarks.append(f"The forge cannot see a squash made here; close {proposal.pull_request}.")
    return Reviewed(proposal, new, remarks)


def reject(
    ctx: Context, name: str, item: str | None = None, *, reason: str = "", seen: str | None = None
) -> Reviewed:
    require_a_person(ctx.store, "reject a proposal")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    proposal, remarks = find_proposal(ctx, name, item), []
    with reviews.proposals_lock(ctx.project):
        proposal, tip = _current(ctx, proposal, seen)
        reviews.drop_branch(ctx.project, proposal, tip)
        reviews.close(ctx, proposal, Review.REJECTED, tip, clean(reason).strip() or None)
        try:
            remote_copy.withdraw(ctx, proposal)
        except RoutinesError as error:
            remarks.append(f"The remote was not tidied: {error}")
    return Reviewed(proposal, tip, remarks)


def _current(ctx: Context, proposal: Proposal, seen: str | None) -> tuple[Proposal, str]:
    fresh, tip = ctx.store.proposals.get(proposal.id), branches.tip(ctx.project, proposal.branch)
    if not (fresh and tip and fresh.state is Review.PENDING and seen in (None, tip)):
        again = command("diff", proposal.routine)
        raise RoutinesError(f"{proposal.branch} has just changed; look again with {again}")
    return fresh, tip


def _merged(ctx: Context, proposal: Proposal, into: str, tip: str, *, squash: bool) -> str:
    subject = None if squash else f"Merge branch '{proposal.branch}'"
    message = commit_message(proposal.summary, proposal.routine, proposal.run, subject)
    base = (branches.resolve_base(ctx.project, proposal.base) or into) if squash else None
    return merging.merge_commit(ctx.project, into, tip, message, squash_from=base)
