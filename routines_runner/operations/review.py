"""Show, accept or reject a proposal."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.records import Proposal
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations.authority import inside_a_run, require_a_person
from routines_runner.operations.teams import tell_the_team
from routines_runner.proposals.branch import ProposalBranch, pending_proposals, refresh_proposals
from routines_runner.proposals.verdicts import Reviewed
from routines_runner.repo import diffs, merging
from routines_runner.repo.git import git_of
from routines_runner.run.undo.patch import checkout_patch
from routines_runner.store.context import Context
from routines_runner.system import known_secrets
from routines_runner.system.text import clean
from routines_runner.team.exchange import share
from routines_runner.views.lookup import context_of, routine_name

_LONGEST_REASON = 2000


def find_proposal(ctx: Context, name: str, item: str | None) -> Proposal:
    if run := ctx.store.runs.get(name):
        raise UsageError(_is_no_proposal(run))
    name = routine_name(ctx, name)
    share(ctx, name)
    refresh_proposals(ctx, name)
    pending = [p for p in pending_proposals(ctx, name) if item in (None, p.item)]
    if len(pending) > 1:
        items = merging.some_of([proposal.item for proposal in pending])
        raise UsageError(f"{name} has several proposals; choose one with --item: {items}")
    if not pending:
        which = f" for the item '{item}'" if item else ""
        fix = "`routines inbox` lists them"
        if (last := ctx.store.runs.last_completed(ctx.project.id, name)) and last.checkout_changes:
            fix = f"for what its last run changed in the checkout, give that run's id, {last.id}"
        raise UsageError(f"{name} has no pending proposal{which}; {fix}")
    return pending[0]


def _is_no_proposal(run: Run) -> str:
    if not run.ended:
        return f"run {run.id} is still {run.status}; wait for it, or cancel it"
    if not run.kind.is_real:
        fix = f"{command('trigger', run.routine)} makes a real run"
        return f"run {run.id} is a try, which proposes nothing; {fix}"
    if run.checkout_changes:
        return f"the changes of run {run.id} are in your checkout already; commit those you want"
    fix = f"for a proposal, give its routine's name, {run.routine}"
    return f"run {run.id} has changed nothing in your checkout; {fix}"


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> str:
    """Return a routine's pending proposal against its base, or what one run changed."""
    run = ctx.store.runs.get(name_or_run)
    if run is None:
        branch = ProposalBranch.holding(ctx, find_proposal(ctx, name_or_run, item))
        if inside_a_run(ctx.store):  # what an agent reads, the owner has not seen
            return branch.diff(*options)
        return branch.show(*options)
    if run.checkout_changes:
        return _without_secrets(checkout_patch(run.id, *options))
    if not (run.commit and run.base_commit):
        so_far = "saved no changes" if run.ended else f"is still {run.status}; wait for it"
        raise UsageError(f"run {run.id} {so_far}")
    git = git_of(context_of(ctx, run).project)
    if git.resolve(run.commit) is None:
        raise UsageError(f"the commit of run {run.id} is no longer in the repository")
    return _without_secrets(diffs.patch(git, run.base_commit, run.commit, *options))


def _without_secrets(patch: str) -> str:
    """Unlike a proposal, a run's changes may hold one: it failed for that, or edited `.env`."""
    return known_secrets.redactor_without_words()(patch)


def changes_of(ctx: Context, run: Run) -> str | None:
    """Such as "1 file changed, 2 insertions(+)". None if it changed nothing, or `gc` took that."""
    return _diffstat(ctx, run, "--shortstat").strip() or None


def changed_files(ctx: Context, run: Run) -> str:
    """A line for each file, and then the sum."""
    return _diffstat(ctx, run, "--stat=80,60,50")


def _diffstat(ctx: Context, run: Run, form: str) -> str:
    with suppress(RoutinesError):
        return diff(ctx, run.id, None, form)
    return ""


def accept(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    squash: bool = False,
    seen: str | None = None,
    only: Sequence[str] = (),
) -> Reviewed:
    """`seen` is the tip that the person looked at. Without it, the last `diff` counts."""
    require_a_person(ctx.store, "accept a proposal")
    proposal = find_proposal(ctx, name, item)
    done = ProposalBranch.holding(ctx, proposal).accept(
        proposal, seen=seen, squash=squash, only=only
    )
    return _told_to_the_team(ctx, done)


def reject(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    reason: str = "",
    seen: str | None = None,
    speaker: Speaker = Speaker.OWNER,
) -> Reviewed:
    require_a_person(ctx.store, "reject a proposal")
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    proposal = find_proposal(ctx, name, item)
    branch = ProposalBranch.holding(ctx, proposal)
    done = branch.reject(
        proposal,
        seen=seen,
        reason=clean(reason).strip() or None,
        is_relayed=speaker is not Speaker.OWNER,
    )
    done = _told_to_the_team(ctx, done)
    if (pending := branch.pending()) and pending.id == proposal.id:
        cause = f"a teammate's run has just added to {branch.name}"
        raise RoutinesError(f"it is still pending, as {cause}; {branch.look_again()}")
    return done


def _told_to_the_team(ctx: Context, done: Reviewed) -> Reviewed:
    remarks = tell_the_team(ctx, done.proposal.routine)
    return replace(done, remarks=[*done.remarks, *remarks])
