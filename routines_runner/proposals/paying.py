"""Bring the remote's copy of a proposal up to date: after its run, or when a debt is due."""

from routines_runner.errors import RoutinesError, StoreError
from routines_runner.messages.outbox import OUTBOUND_OFF
from routines_runner.models.records import Debt, DeliveryTerms
from routines_runner.models.runs import Run
from routines_runner.proposals import debts, delivery, remote_copy
from routines_runner.proposals.branch import ProposalBranch, locked
from routines_runner.proposals.news import News
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.store.context import Context


def deliver(ctx: Context, run: Run, terms: DeliveryTerms) -> None:
    """After a run, sign its proposal and try all that the remote is owed for that branch.

    `run` has its answer. Raises if there is anything to tell the owner.
    """
    with locked(ctx.project):
        remarks = _prepare(ctx, run, terms)
    news = News(ctx)
    # A withdrawal comes before the next delivery.
    owed = [
        d for d in ctx.store.debts.of_routine(run.project, run.routine) if d.item == run.item_id
    ]
    for debt in owed:
        try:
            with debts.one_try(ctx, debt):
                remarks += pay(ctx, debt, terms, news, run)
        except RoutinesError as error:
            if run.id in debt.runs or isinstance(error, StoreError):
                raise
    if remarks:
        raise RoutinesError("; ".join(remarks))


def pay(
    ctx: Context, debt: Debt, terms: DeliveryTerms | None, news: News, run: Run | None = None
) -> list[str]:
    """Make the remote's copy match the proposal, and clear the debt. Return remarks, or raise.

    `run` is the one that is ending in this process, whose answer is not stored yet.
    """
    record = debts.subject_of(ctx, debt)
    if record is None or not delivery.still_stands(debt, record, terms):
        ctx.store.debts.remove(debt)
        return []
    if not ctx.settings.outbound:
        raise RoutinesError(OUTBOUND_OFF)
    news.reach(record.base)
    with ProposalBranch.holding(ctx, record).held(news) as pending:
        current = ctx.store.debts.get(debt.proposal)
        if current is None or (run is None and debts.is_left_to_a_run(ctx, current)):
            return []
        record = debts.subject_of(ctx, current)
        if record and debts.is_a_withdrawal(current, record):
            remote_copy.withdraw(ctx, record)
        elif record and pending and terms:
            return delivery.deliver(pending, current, terms, run)
        ctx.store.debts.remove(current)
    return []


def _prepare(ctx: Context, run: Run, terms: DeliveryTerms) -> list[str]:
    """Owe what the remote lacks, and sign what is not about to be pushed. Return remarks."""
    pending = ProposalBranch.of(ctx, run).pending()
    if pending is None:
        return []
    proposal = OpenProposal(ctx, pending)
    if pending.terms != terms:
        proposal.update(terms=terms)
    if proposal.tip is None or not delivery.is_due(proposal, run, terms):
        return []
    if terms.pushes:
        debts.owe_delivery(ctx, pending, run.id)
        if ctx.settings.outbound:
            return []
    return delivery.conform(proposal, terms, run)
