"""Look up the inbox entries of one run, or the entry of one id."""

from routines_runner.models.entry_ids import has_a_part, run_id_in
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.evidence import evidence_of
from routines_runner.store.context import Context
from routines_runner.views.inbox import Entry, entries_where, entry_for_proposal, entry_for_result


def entries_of_run(ctx: Context, run_id: str) -> list[Entry]:
    """Return a run's entries. Its own result is among them even once that has been read."""
    entries = entries_where(ctx, lambda each: each.run == run_id)
    run = ctx.store.runs.get(run_id)
    if run is None or run.is_try or not run.ended or any(each.id == run.id for each in entries):
        return entries
    has_loose_changes = run.checkout_changes or run.hands_on
    has_spoken = run.has_a_result or run.was_dropped or (run.elsewhere and run.answer)
    stands_for_it = any(each.request is None for each in entries) or proposal_with(ctx, run)
    if has_loose_changes or (has_spoken and not stands_for_it):
        entries.append(entry_for_result(run))
    return entries


def entry_of_id(ctx: Context, given: str) -> Entry | None:
    """Return the entry of an id such as `5c1e0a77b2-p`, if that is still in the inbox."""
    if not has_a_part(given):
        return None
    return next((each for each in entries_of_run(ctx, run_id_in(given)) if each.id == given), None)


def proposal_entry(ctx: Context, run: Run) -> Entry | None:
    """Return the entry of the pending proposal that the run has added to."""
    proposal = ProposalBranch.of(ctx, run).pending()
    if proposal is None or proposal != proposal_with(ctx, run):
        return None
    return entry_for_proposal(ctx, evidence_of(ctx, proposal))


def proposal_with(ctx: Context, run: Run) -> Proposal | None:
    """Return the proposal that the run has added to, whether or not it has been reviewed."""
    for proposal in reversed(ctx.store.proposals.of_routine(run.project, run.routine)):
        if run.id in (proposal.id, proposal.run):
            return proposal
        if run.succeeded and run.commit in proposal.commits:
            return proposal
    return None
