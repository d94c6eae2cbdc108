"""Review what runs have changed: show it, accept it or reject it."""

from collections.abc import Sequence

from routines_runner.debts.paying import pay_now
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.kinds import kind_of
from routines_runner.models.records import Proposal
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import glancing
from routines_runner.operations.authority import inside_a_run, require_a_person
from routines_runner.proposals.branch import ProposalBranch, pending_proposals, refresh_proposals
from routines_runner.proposals.verdicts import Reviewed
from routines_runner.repo.names import run_ref
from routines_runner.run.undo.record import is_recording
from routines_runner.run.undo.restore import Restored, restore
from routines_runner.store.context import Context
from routines_runner.system.text import clean, counted, one_line, some_of
from routines_runner.team import team_of_routine
from routines_runner.views.changes import run_diff
from routines_runner.views.lookup import context_of, routine_name
from routines_runner.views.report import Report

_LONGEST_REASON = 2000


def refresh(ctx: Context, name: str | None = None) -> list[str]:
    """Notice what was done by hand to the project's proposals, or to one routine's.

    A view moves nothing, so call this before one. Returns a notice if the remote was not heard.
    """
    return glancing.at_proposals([ctx], name)


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> Report[str]:
    """Give what one run changed, or a routine's pending proposal, which then counts as seen."""
    if run := ctx.store.runs.get(name_or_run):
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
) -> Report[Reviewed]:
    """Merge a proposal. `seen` is the tip that was shown; without it, the last `diff` counts."""
    require_a_person(ctx.store, "accept a proposal")
    name = _routine_to_review(ctx, name)
    with team_of_routine(ctx, name).synced(ctx) as warnings:
        proposal = _proposal_to_review(ctx, name, item)
        branch = ProposalBranch.holding(ctx, proposal)
        accepted = branch.accept(proposal, seen=seen, squash=squash, only=only)
    lines = _describe_accepted(branch, accepted)
    return Report(accepted, [*lines, *accepted.remarks, *warnings, *pay_now(ctx, name)])


def reject(
    ctx: Context,
    name: str,
    item: str | None = None,
    *,
    reason: str = "",
    seen: str | None = None,
    speaker: Speaker = Speaker.OWNER,
) -> Report[Reviewed]:
    """Turn a proposal down. Later runs are told the reason."""
    require_a_person(ctx.store, "reject a proposal")
    checked_reason = _checked_reason(reason)
    is_relayed = speaker is not Speaker.OWNER
    name = _routine_to_review(ctx, name)
    with team_of_routine(ctx, name).synced(ctx) as warnings:
        proposal = _proposal_to_review(ctx, name, item)
        branch = ProposalBranch.holding(ctx, proposal)
        rejected = branch.reject(proposal, seen=seen, reason=checked_reason, is_relayed=is_relayed)
    pending = branch.pending()
    if pending and pending.id == proposal.id:  # the team's record has brought it back
        cause = f"a teammate's run has just added to {branch.name}"
        raise RoutinesError(f"it is still pending, as {cause}; {branch.look_again()}")
    ref = run_ref(rejected.proposal.run, "reviewed")
    line = f"Rejected {branch.name}; its commits stay at {ref}."
    return Report(rejected, [line, *rejected.remarks, *warnings, *pay_now(ctx, name)])


def drop_unfinished(ctx: Context, run: Run) -> Report[None]:
    """Reject the changes of a run that was cut off, so that the next run starts without them."""
    require_a_person(ctx.store, "reject a run's changes")
    _require_ended(run)
    ctx.store.runs.update(run, hands_on=False, unread=False)
    ref = run_ref(run.id, run.attempts)
    return Report(None, [f"No run will carry on from run {run.id}; its changes stay at {ref}."])


def undo(ctx: Context, run: Run, reason: str = "") -> Report[Restored]:
    """Reject a run that worked in the checkout, by putting back the files that it changed."""
    require_a_person(ctx.store, "reject a run's changes")
    _require_ended(run)
    project = context_of(ctx, run).in_checkout(run.request.checkout).project
    if not project.root.is_dir():
        raise RoutinesError(f"run {run.id} worked in {project.root}, which is gone")
    others = _runs_beside(ctx, run)
    for other in others:
        if is_recording(other):
            cause = f"run {other} worked here at the same time, and still does"
            raise UsageError(f"{cause}; wait for it")
    restored = restore(run.id, project.top, others)
    ctx.store.runs.update(run, unread=False)
    lines = _describe_restored(restored)
    if reason:
        guide = command("reply", run.routine, "--keep", reason)
        lines.append(f"Only a proposal keeps a reason. To tell later runs, use {guide}.")
    return Report(restored, lines, failed=bool(restored.left_alone))


def _routine_to_review(ctx: Context, name: str) -> str:
    """Return the routine's name. If a run's id was given, raise and say what to give instead."""
    run = ctx.store.runs.get(name)
    if run is None:
        return routine_name(ctx, name)
    _require_ended(run)
    kind_of(run).check_review(run)
    if run.checkout_changes:
        cause = f"the changes of run {run.id} are in your checkout already"
        fix = "commit those you want"
    else:
        cause = f"run {run.id} has changed nothing in your checkout"
        fix = f"for a proposal, give its routine's name, {run.routine}"
    raise UsageError(f"{cause}; {fix}")


def _proposal_to_review(ctx: Context, name: str, item: str | None) -> Proposal:
    """Refresh the routine's proposals, and return the one that is meant."""
    refresh_proposals(ctx, name)
    return _proposal_meant(ctx, name, item)


def _proposal_meant(ctx: Context, name: str, item: str | None) -> Proposal:
    pending = pending_proposals(ctx, name)
    if item is not None:
        pending = [proposal for proposal in pending if proposal.item == item]
    if not pending:
        raise _nothing_pending(ctx, name, item)
    if len(pending) > 1:
        items = some_of([proposal.item for proposal in pending])
        raise UsageError(f"{name} has several proposals; choose one with --item: {items}")
    return pending[0]


def _nothing_pending(ctx: Context, name: str, item: str | None) -> UsageError:
    cause = f"{name} has no pending proposal"
    if item:
        cause += f" for the item '{item}'"
    last = ctx.store.runs.last_completed(ctx.project.id, name)
    if last and last.checkout_changes:
        fix = f"for what its last run changed in the checkout, give that run's id, {last.id}"
    else:
        fix = "`routines inbox` lists them"
    return UsageError(f"{cause}; {fix}")


def _require_ended(run: Run) -> None:
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")


def _checked_reason(reason: str) -> str | None:
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    return clean(reason).strip() or None


def _runs_beside(ctx: Context, run: Run) -> list[str]:
    """Return the ids of the other runs that were under way in its checkout while it was."""
    assert run.started_at and run.finished_at
    return [
        other.id
        for other in ctx.store.runs.under_way_since(run.project, run.started_at)
        if other.id != run.id
        and other.request.checkout == run.request.checkout
        and other.started_at
        and other.started_at < run.finished_at
    ]


def _describe_accepted(branch: ProposalBranch, accepted: Reviewed) -> list[str]:
    into = f"into {accepted.into}, which is now at {accepted.commit[:10]}"
    part = accepted.part
    if part is None:
        return [f"Merged {branch.name} {into}."]
    return [
        f"Merged {some_of(part.taken_files)} of {branch.name} {into}.",
        f"Still proposed: {some_of(part.left_files)}.",
    ]


def _describe_restored(restored: Restored) -> list[str]:
    lines = []
    if restored.files:
        names = one_line(some_of(restored.files), 1000)
        lines.append(f"Put {counted(len(restored.files), 'file')} back as before the run: {names}.")
        lines.append(f"What the run had left in them stays in {restored.copies}.")
    for file in restored.left_alone:
        lines.append(f"Left {one_line(file.path)} alone, as {file.cause}.")
        if file.old_copy:
            lines.append(f"  Its copy from before the run: {file.old_copy}")
    if not lines:
        lines.append("Its files are already as they were before it.")
    return lines
