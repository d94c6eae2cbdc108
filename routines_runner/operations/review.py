"""Review what runs have changed: show it, accept it or reject it."""

from collections.abc import Sequence

from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.records import Proposal
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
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


def _routine_to_review(ctx: Context, name: str) -> str:
    """Return the routine's name. Raise if a run's id was given."""
    if run := ctx.store.runs.get(name):
        raise UsageError(_is_no_proposal(run))
    return routine_name(ctx, name)


def _find_proposal(ctx: Context, name: str, item: str | None) -> Proposal:
    refresh_proposals(ctx, name)
    pending = [p for p in pending_proposals(ctx, name) if item in (None, p.item)]
    if len(pending) > 1:
        items = some_of([proposal.item for proposal in pending])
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
    if run.is_try:
        fix = f"{command('trigger', run.routine)} makes a real run"
        return f"run {run.id} is a try, which proposes nothing; {fix}"
    if run.checkout_changes:
        return f"the changes of run {run.id} are in your checkout already; commit those you want"
    fix = f"for a proposal, give its routine's name, {run.routine}"
    return f"run {run.id} has changed nothing in your checkout; {fix}"


def diff(ctx: Context, name_or_run: str, item: str | None = None, *options: str) -> str:
    """Return what one run changed, or a routine's pending proposal, which then counts as seen."""
    if run := ctx.store.runs.get(name_or_run):
        return run_diff(ctx, run, *options)
    name = _routine_to_review(ctx, name_or_run)
    team_of_routine(ctx, name).sync(ctx)
    branch = ProposalBranch.holding(ctx, _find_proposal(ctx, name, item))
    if inside_a_run(ctx.store):  # what an agent reads, the owner has not seen
        return branch.diff(*options)
    return branch.show(*options)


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
        proposal = _find_proposal(ctx, name, item)
        branch = ProposalBranch.holding(ctx, proposal)
        done = branch.accept(proposal, seen=seen, squash=squash, only=only)
    what = branch.name
    if done.part:
        what = f"{some_of(done.part.taken_files)} of {what}"
    lines = [f"Merged {what}; its base is now at {done.commit[:10]}."]
    if done.part:
        lines.append(f"Still proposed: {some_of(done.part.left_files)}.")
    lines += done.remarks
    lines += warnings
    return Report(done, lines)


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
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    name = _routine_to_review(ctx, name)
    with team_of_routine(ctx, name).synced(ctx) as warnings:
        proposal = _find_proposal(ctx, name, item)
        branch = ProposalBranch.holding(ctx, proposal)
        done = branch.reject(
            proposal,
            seen=seen,
            reason=clean(reason).strip() or None,
            is_relayed=speaker is not Speaker.OWNER,
        )
    ref = run_ref(done.proposal.run, "reviewed")
    lines = [f"Rejected {branch.name}; its commits stay at {ref}.", *done.remarks, *warnings]
    pending = branch.pending()
    if pending and pending.id == proposal.id:
        cause = f"a teammate's run has just added to {branch.name}"
        raise RoutinesError(f"it is still pending, as {cause}; {branch.look_again()}")
    return Report(done, lines)


def put_back(ctx: Context, run: Run, reason: str = "") -> Report[Restored]:
    """Reject a run that worked in the checkout, by putting back the files that it changed."""
    require_a_person(ctx.store, "reject a run's changes")
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")
    project = context_of(ctx, run).in_checkout(run.request.checkout).project
    if not project.root.is_dir():
        raise RoutinesError(f"run {run.id} worked in {project.root}, which is gone")
    others = _at_the_same_time(ctx, run)
    if busy := next(filter(is_recording, others), None):
        raise UsageError(f"run {busy} worked here at the same time, and still does; wait for it")
    restored = restore(run.id, project.top, others)
    ctx.store.runs.update(run, unread=False)
    lines = _describe_restored(restored)
    if reason:
        guide = command("reply", run.routine, "--keep", reason)
        lines.append(f"Only a proposal keeps a reason. To tell later runs, use {guide}.")
    return Report(restored, lines, failed=bool(restored.left_alone))


def _at_the_same_time(ctx: Context, run: Run) -> list[str]:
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
    return lines or ["Its files are already as they were before it."]
