"""Review a proposal: show it, accept it or reject it."""

from collections.abc import Sequence
from functools import partial

from routines_runner.debts.paying import pay_now
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.records import Proposal
from routines_runner.models.replies import Speaker
from routines_runner.models.steps import Action, Step, StepError, not_in_the_inbox
from routines_runner.operations import accepting, feedback, glancing
from routines_runner.operations.accepting import AcceptOptions, Progress
from routines_runner.operations.authority import inside_a_run, require_a_person
from routines_runner.proposals.branch import ProposalBranch, pending_proposals, refresh_proposals
from routines_runner.proposals.debts import followers_that_merge_themselves
from routines_runner.proposals.dropping import DROPPED
from routines_runner.proposals.verdicts import Reviewed
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context
from routines_runner.system.text import some_of
from routines_runner.team import team_of_routine
from routines_runner.views.changes import run_diff
from routines_runner.views.lookup import context_of, require_run, routine_name, run_by_id
from routines_runner.views.report import Report
from routines_runner.views.under_way import replies_to, require_no_reply


def refresh(ctx: Context, name: str | None = None) -> list[str]:
    """Notice what was done by hand to the project's proposals, or to one routine's.

    A view moves nothing, so call this before one. Returns a notice if the remote was not heard.
    """
    return glancing.at_proposals([ctx], name)


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> Report[str]:
    """Give what one run changed, or a routine's pending proposal, which then counts as seen."""
    if run := run_by_id(ctx, name_or_run):
        return Report(run_diff(ctx, run, *options))
    name = routine_name(ctx, name_or_run)
    notices = glancing.at_routine(ctx, name)
    branch = ProposalBranch.holding(ctx, _proposal_meant(ctx, name, item))
    if inside_a_run(ctx.store):  # what an agent reads, the owner has not seen
        return Report(branch.diff(*options), warnings=notices)
    return Report(branch.show(*options), warnings=notices)


def accept(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    squash: bool = False,
    seen: str | None = None,
    only: Sequence[str] = (),
    last_run: str | None = None,
    skips_verify: bool = False,
    progress: Progress | None = None,
) -> Report[Reviewed | None]:
    """Merge a proposal. `seen` is the tip that was shown; without it, the last `diff` counts.

    With `last_run`, it refuses if another run has added to the proposal since, or a reply may.
    """
    require_a_person(ctx.store, "accept a proposal")
    name = routine_name(ctx, name)
    options = AcceptOptions(
        squash=squash,
        only=only,
        seen=seen,
        skips_verify=skips_verify,
        progress=progress or Progress(),
    )
    choose = partial(_proposal_to_review, ctx, name, item, last_run)
    return accepting.accept(ctx, name, choose, options)


def reject(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    reason: str = "",
    seen: str | None = None,
    speaker: Speaker = Speaker.OWNER,
    last_run: str | None = None,
) -> Report[Reviewed]:
    """Turn a proposal down. Later runs are told the reason."""
    require_a_person(ctx.store, "reject a proposal")
    checked_reason = feedback.checked_reason(reason)
    is_relayed = speaker is not Speaker.OWNER
    name = routine_name(ctx, name)
    with team_of_routine(ctx, name).synced(ctx) as warnings:
        proposal = _proposal_to_review(ctx, name, item, last_run)
        branch = ProposalBranch.holding(ctx, proposal)
        rejected = branch.reject(proposal, seen=seen, reason=checked_reason, is_relayed=is_relayed)
    pending = branch.pending()
    if pending and pending.id == proposal.id:  # the team's record has brought it back
        cause = f"a teammate's run has just added to {branch.name}"
        raise branch.look_again(f"it is still pending, as {cause}")
    ref = run_ref(rejected.proposal.run, "reviewed")
    line = f"Rejected {branch.name}; its commits stay at {ref}."
    followers = [record.routine for record in followers_that_merge_themselves(ctx)]
    for routine in dict.fromkeys([*followers, name]):
        warnings += pay_now(ctx, routine)
    return Report(rejected, [line, *rejected.remarks, *warnings])


def drop(ctx: Context, run_id: str, *, seen: str | None = None) -> Report[None]:
    """Take one run's commits out of its proposal. `seen` is the tip that was shown."""
    require_a_person(ctx.store, "drop a run's commits")
    run = require_run(ctx, run_id)
    ctx = context_of(ctx, run)
    with team_of_routine(ctx, run.routine).synced(ctx) as warnings:
        branch = ProposalBranch.of(ctx, run)
        proposal = branch.refresh()
        if proposal is None:
            raise not_in_the_inbox(f"run {run.id} is in no pending proposal")
        require_no_reply(replies_to(ctx, proposal))
        branch.drop(proposal, run, seen)
    ref = run_ref(run.id, DROPPED)
    line = f"Dropped run {run.id} from {branch.name}; its commits stay at {ref}."
    return Report(None, [line, *warnings, *pay_now(ctx, run.routine)])


def outdated(proposal: Proposal, run_id: str) -> RoutinesError:
    """Return the refusal for an id that was given before the proposal's last run."""
    cause = f"run {proposal.run} has added to {proposal.branch} since run {run_id}"
    new_id = proposal.entry_id
    cause += f", so its id is now {new_id}"
    return StepError(Step(cause, "see {}", Action.SEE_CHANGES, proposal.run, new_id))


def _proposal_to_review(
    ctx: Context, name: str, item: str | None, last_run: str | None
) -> Proposal:
    """Refresh the routine's proposals, and return the one that is meant."""
    refresh_proposals(ctx, name)
    proposal = _proposal_meant(ctx, name, item)
    if last_run is None:  # a name means the work as it is now, whatever is under way
        return proposal
    if last_run != proposal.run:
        raise outdated(proposal, last_run)
    require_no_reply(replies_to(ctx, proposal))
    return proposal


def _proposal_meant(ctx: Context, name: str, item: str | None) -> Proposal:
    pending = pending_proposals(ctx, name)
    if item is not None:
        pending = [proposal for proposal in pending if proposal.item == item]
    if not pending:
        raise _nothing_pending(ctx, name, item)
    if len(pending) > 1:
        items = some_of([proposal.item for proposal in pending])
        ids = some_of([proposal.entry_id for proposal in pending])
        fix = f"choose one with --item: {items}; or give an id: {ids}"
        raise UsageError(f"{name} has several proposals; {fix}")
    return pending[0]


def _nothing_pending(ctx: Context, name: str, item: str | None) -> UsageError:
    cause = f"{name} has no pending proposal"
    if item:
        cause += f" for the item '{item}'"
    last = ctx.store.runs.last_completed(ctx.project.id, name)
    if last and last.checkout_changes:
        fix = f"for what its last run changed in the checkout, give that run's id, {last.id}"
        return UsageError(f"{cause}; {fix}")
    return not_in_the_inbox(cause)
