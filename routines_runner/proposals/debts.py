"""Record that a proposal's remote is owed something, and how each try at that went.

A debt does not say what to do. That follows from the proposal as it is when the debt is paid:
a pending one is delivered, and a rejected or emptied one is withdrawn.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, StoreError
from routines_runner.messages import outbox
from routines_runner.models.backoff import Backoff
from routines_runner.models.outcomes import Status
from routines_runner.models.plan import as_warning
from routines_runner.models.records import Debt, Delivery, MessageKind, Proposal, Review
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.repo import remotes
from routines_runner.repo.git import GitError
from routines_runner.store.context import Context

_MOST_RUNS = 20
# For a push that fails, by the first pattern that git's words match.
_FIXES = {
    r"sign(ed)?.?off|\bDCO\b": "add `commit: {sign_off: true}` to the routine",
    r"\b(un)?sign": "set `commit.gpgSign` in your git config, with a key that works unattended",
    r"\bauthor\b|committer|e-?mail": "set git's `user.email`, and `commit: {author: ...}`",
    r"remote rejected": (
        "meet the remote's rules with git's `commit.gpgSign` or the routine's "
        "`commit: {author: ..., sign_off: true}`, or have it allow branches under routines/"
    ),
    r"": "check that `git push` works with no prompt, and see `routines doctor`",
}


class UndeliveredError(RoutinesError):
    """The delivery failed, and is likely to go on failing until a person changes something."""


def owe_delivery(ctx: Context, record: Proposal, run_id: str | None = None) -> None:
    """Record that the remote lacks the branch as it now is, and what that run said of it."""
    with ctx.store.transaction():
        debt = ctx.store.debts.get(record.id) or _new_debt(ctx, record)
        if run_id and run_id not in debt.runs:
            debt = replace(debt, runs=(*debt.runs, run_id)[-_MOST_RUNS:])
        ctx.store.debts.put(debt)


def owe_withdrawal(ctx: Context, record: Proposal, emptied_by: Run | None = None) -> None:
    """Record that the remote's copy has to go, if there may be one. Call it in a transaction."""
    earlier = ctx.store.debts.get(record.id)
    ctx.store.debts.clear(record.id)
    if not (record.pushed or (earlier and earlier.may_have_arrived)):
        return
    debt = _new_debt(ctx, record)
    if emptied_by:
        debt = replace(debt, emptied=record, runs=(emptied_by.id,))
    ctx.store.debts.add(debt)


def owe_after_a_rejection(ctx: Context) -> None:
    """Have each pull request delivered again that could now merge rejected work by itself."""
    for record in followers_that_merge_themselves(ctx):
        owe_delivery(ctx, record)


def followers_that_merge_themselves(ctx: Context) -> Iterator[Proposal]:
    """Yield the pull requests with `auto_merge` that build on another routine's work."""
    for record in ctx.store.proposals.pending(ctx.project.id):
        if record.pull_request and record.terms and record.terms.pull_request.auto_merge:
            runs = ctx.store.runs.with_commits(record.project, record.commits)
            if any(run.trigger is Trigger.AFTER for run in runs):
                yield record


def _new_debt(ctx: Context, record: Proposal) -> Debt:
    return Debt(
        proposal=record.id,
        project=record.project,
        routine=record.routine,
        item=record.item,
        backoff=Backoff(ctx.now),
    )


def is_left_to_a_run(ctx: Context, debt: Debt) -> bool:
    """Whether a run that caused it has not ended. That pays it, and its answer is not stored."""
    runs = filter(None, map(ctx.store.runs.get, debt.runs))
    return any(run.status is Status.RUNNING for run in runs)


def subject_of(ctx: Context, debt: Debt) -> Proposal | None:
    """Return the proposal that the debt is about, or None if nothing can be owed for it now."""
    record = debt.emptied or ctx.store.proposals.get(debt.proposal)
    if record is None or record.state is Review.ACCEPTED:
        return None
    return record


def is_a_withdrawal(debt: Debt, record: Proposal) -> bool:
    return debt.emptied is not None or record.state is Review.REJECTED


def describe(debt: Debt, record: Proposal) -> str:
    """Say what has not been done, and why."""
    if is_a_withdrawal(debt, record):
        return f"{record.remote_branch} was not withdrawn from the remote: {debt.error}"
    return f"{record.branch} was not delivered: {debt.error}"


def add_warnings(ctx: Context, run_id: str, remarks: Iterable[str]) -> None:
    """Tell a run that has ended what it would have said, had it made its delivery itself."""
    sentences = [as_warning(remark.rstrip(".")) for remark in remarks]
    run = ctx.store.runs.get(run_id)
    if run and sentences:
        warnings = tuple(dict.fromkeys([*run.warnings, *sentences]))
        ctx.store.runs.update(run, warnings=warnings, unread=True)


def lasting_warnings(run: Run, debt: Debt | None) -> tuple[str, ...]:
    """Return a run's warnings, without those that only hold while the debt is unpaid."""
    passing = debt.warnings if debt else ()
    return tuple(warning for warning in run.warnings if warning not in passing)


@contextmanager
def one_try(ctx: Context, debt: Debt) -> Iterator[None]:
    """Count a try at a debt. If the block fails, store why, and raise that in the owner's words."""
    with ctx.store.transaction():
        if current := ctx.store.debts.get(debt.proposal):
            ctx.store.debts.update(current, backoff=current.backoff.tried(ctx.now))
    try:
        yield
    except StoreError:
        raise
    except (RoutinesError, OSError) as error:
        with ctx.store.transaction():
            current = ctx.store.debts.get(debt.proposal)
            record = subject_of(ctx, current) if current else None
            if not (current and record):  # another process has seen to it
                return
            failure = _note_failure(ctx, current, record, error)
            if is_left_to_a_run(ctx, current):  # which is about to warn of this
                warning = as_warning(str(failure).strip().rstrip("."))
                warnings = (*current.warnings, warning)[-_MOST_RUNS:]
                ctx.store.debts.update(current, warnings=warnings)
        raise failure from None


def _note_failure(ctx: Context, debt: Debt, record: Proposal, error: Exception) -> RoutinesError:
    debt = ctx.store.debts.update(debt, error=str(error))
    problem = describe(debt, record)
    is_wanted = not ctx.settings.outbound  # so the owner needs no telling
    if is_a_withdrawal(debt, record):
        if debt.backoff.is_overdue and not is_wanted:
            _report(ctx, debt, record, problem)
        return RoutinesError(problem)
    state = Delivery.REFUSED if is_wanted else Delivery.FAILED
    _note_on_runs(ctx, debt.runs, record, state, debt.error)
    is_refused = isinstance(error, remotes.RefusedError)
    if is_wanted or not (is_refused or debt.backoff.tries > 1):
        return RoutinesError(problem)
    if isinstance(error, GitError):  # the other errors name their own fix
        problem += f"; {_fix_for(str(error))}"
    if is_refused or debt.backoff.is_overdue:
        _report(ctx, debt, record, problem)
    return UndeliveredError(problem)


def note_delivery(ctx: Context, debt: Debt, record: Proposal) -> None:
    with ctx.store.transaction():
        _note_on_runs(ctx, debt.runs, record, Delivery.SENT, None)
        for run in filter(None, map(ctx.store.runs.get, debt.runs)):
            ctx.store.runs.update(run, warnings=lasting_warnings(run, debt))
        ctx.store.debts.remove(debt)


def _note_on_runs(
    ctx: Context, run_ids: Iterable[str], record: Proposal, state: Delivery, error: str | None
) -> None:
    """Have the runs' `deliveries` say how the latest try went."""
    where = record.pull_request or record.remote_branch
    how = record.terms.deliver if record.terms else ""
    for run in filter(None, map(ctx.store.runs.get, run_ids)):
        message = outbox.new_message(ctx, run, MessageKind.PUSH, where, how, "")
        ctx.store.messages.replace_incident(replace(message, state=state, error=error))


def _report(ctx: Context, debt: Debt, record: Proposal, problem: str) -> None:
    """Put it in the inbox, and alert unless that was done for what the routine still owes."""
    if debt.backoff.is_reported:
        return
    others = ctx.store.debts.of_routine(debt.project, debt.routine)
    is_withdrawal = is_a_withdrawal(debt, record)
    # A pending proposal is in the inbox anyway.
    ctx.store.debts.update(debt, backoff=debt.backoff.reported(), unread=is_withdrawal)
    if any(other.backoff.is_reported and not other.backoff.is_hopeless for other in others):
        return
    title = f"{debt.routine} cannot {'withdraw' if is_withdrawal else 'deliver'} its proposal"
    incident = f"undelivered {debt.proposal} {debt.backoff.since.isoformat()}"
    for run in ctx.store.runs.history(debt.project, debt.routine, 1):
        outbox.alert(ctx, run, incident, title, f"{problem}.")


def _fix_for(error: str) -> str:
    return next(fix for words, fix in _FIXES.items() if re.search(words, error, re.IGNORECASE))
