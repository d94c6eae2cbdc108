"""Hand the agent what keeps its proposal from being merged: a conflict, or a failing `verify`."""

from functools import partial

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError, not_in_the_inbox
from routines_runner.operations import manual_runs, replies, verbs, verifying
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.evidence import evidence_of
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller
from routines_runner.views.inbox import Entry
from routines_runner.views.report import Report

_RESOLVE = "Resolve the conflicts with {base}, and change nothing else."
_MEND = (
    "The check fails once your proposal is merged with {base}, as it is in your copy. Mend the "
    "cause in your proposal. Do not undo what {base} has changed, or weaken a test."
)


class Repair(Struct, frozen=True):
    """A reply that is ready to be queued."""

    ctx: Context
    to: Run
    text: str
    output: str | None = None  # of the check, which anyone's code may have written

    def queue(self, speaker: Speaker, caller: Caller) -> Run:
        return replies.queue_reply(self.ctx, self.to, speaker, self.text, caller, self.output)


def mend(ctx: Context, given: str, speaker: Speaker, item: str | None = None) -> Report[Run]:
    """Send the reply without waiting. `given` is the proposal's id, one of its runs or a name."""
    repair = prepare(ctx, given, item)
    return manual_runs.started(manual_runs.detached(repair.ctx, partial(repair.queue, speaker)))


def has_conflicts_to_resolve(ctx: Context, entry: Entry) -> bool:
    """Whether it is a proposal that conflicts, of a routine whose agent can resolve that."""
    if not (entry.evidence and entry.evidence.conflicts):
        return False
    routine = ctx.library.routine_on_disk(entry.routine)
    return bool(routine and routine.resolves_conflicts)


def prepare(ctx: Context, given: str, item: str | None = None) -> Repair:
    """Find what is wrong with the proposal. Raise if nothing is, or if no run could mend it."""
    recipient = verbs.recipient(ctx, given, item)
    ctx = recipient.ctx
    to = recipient.run
    proposal = ProposalBranch.of(ctx, to).pending()
    if proposal is None:
        raise not_in_the_inbox(f"run {to.id} has no pending proposal")
    base = proposal.base
    if not ctx.library.require(to.routine).valid().resolves_conflicts:
        fix = f"merge {base} into {proposal.branch} yourself, or reject it"
        raise UsageError(f"{to.routine} has no agent that may change files; {fix}")
    evidence = evidence_of(ctx, proposal, as_pushed=True)  # which is what a run would get
    if evidence.tip is None:
        raise UsageError(evidence.trouble)
    if evidence.conflicts:
        return Repair(ctx, to, _RESOLVE.format(base=base))
    if evidence_of(ctx, proposal).conflicts:
        raise _push_first(base)
    if failure := verifying.last_failure_on_merge(ctx, proposal, evidence.tip):
        if _met_unpushed_commits(ctx, failure, base):
            raise _push_first(base)
        output = f"{failure.summary}\n{failure.diagnostics or ''}"
        return Repair(ctx, to, _MEND.format(base=base), output)
    cause = f"{proposal.branch} has no conflict, and no failure is known"
    raise UsageStepError(Step(cause, "{} tests the merge", Action.ACCEPT, name=given))


def _met_unpushed_commits(ctx: Context, failure: Run, base: str) -> bool:
    merge = failure.trial.merge
    assert merge
    is_remote = merge.base != base
    return is_remote and not git_of(ctx.project).is_ancestor(merge.base_commit, base)


def _push_first(base: str) -> UsageError:
    cause = f"runs start from {base}, which lacks commits of yours that the merge has"
    return UsageError(f"{cause}; push those first")
