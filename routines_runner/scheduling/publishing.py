"""What a successful run leaves in the repository: its notes and its proposal. Safe to repeat."""

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import Proposal, Review
from routines_runner.models.runs import Status
from routines_runner.models.work import Work
from routines_runner.repo import branches, merging, notes
from routines_runner.repo.git import git_of
from routines_runner.repo.names import proposal_branch, run_ref
from routines_runner.scheduling import proposals, pushing
from routines_runner.scheduling.context import Context
from routines_runner.store.database import StoreError
from routines_runner.system.text import one_line


def publish(ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
    """A step that fails adds a warning to the summary, and does not fail the run."""
    if result.outcome.status is not Status.SUCCEEDED:
        return result
    warnings = ""
    for step in (_keep_notes, _propose, pushing.deliver):
        try:
            step(ctx, plan, result)
        except StoreError:
            raise
        except (RoutinesError, OSError) as error:
            warnings += f" Warning: {one_line(str(error), 600)}."
    # A change that awaits review is news, whatever the agent called it.
    reason = None if warnings or (result.work and result.work.commit) else result.outcome.reason
    outcome = replace(result.outcome, reason=reason, summary=result.outcome.summary + warnings)
    return replace(result, outcome=outcome)


def _keep_notes(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    if result.notes is None:
        return
    if len(result.notes.encode()) > notes.LIMIT:
        raise RoutinesError("its notes are over 16 KB, so the earlier ones were kept")
    message = f"Replace the notes\n\nRoutine: {plan.run.routine}\nRoutine-Run: {plan.run.id}\n"
    notes.write_notes(ctx.project, plan.run.routine, result.notes, message)


def _propose(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    run, work = plan.run, result.work
    if not (work and work.commit):
        return
    branch = proposal_branch(run.routine, run.item_id)
    with proposals.proposals_lock(ctx.project):
        latest = ctx.store.proposals.latest(run.project, run.routine, run.item_id)
        if latest and latest.run == run.id:
            return
        pending = latest if latest and latest.state is Review.PENDING else None
        tip = branches.tip(ctx.project, branch)
        try:
            new = _next_tip(ctx, work, work.commit, tip, latest)
            edited = bool(tip and pending and (pending.edited or tip not in pending.commits))
            if tip and edited:
                proposals.keep_tip(ctx.project, run.id, "before", tip)  # a rebase rewrites them
            if new != tip:
                branches.move(ctx.project, branch, old=tip, new=new)
        except RoutinesError as error:
            where = run_ref(run.id, run.attempts)
            raise RoutinesError(
                f"{branch} was not moved: {error}. The work is at {where}"
            ) from None
        if new is None:
            if pending:
                pushing.withdraw(ctx, pending)
                ctx.store.proposals.remove(pending)
            return
        ctx.store.proposals.put(
            Proposal(
                id=pending.id if pending else run.id,
                project=run.project,
                routine=run.routine,
                item=run.item_id,
                branch=branch,
                base=work.start.base,
                commits=(*(pending.commits if pending else ()), new),
                superseded=_superseded(pending, work),
                run=run.id,
                summary=result.outcome.summary,
                updated_at=ctx.now,
                edited=edited,
                pushed=pending.pushed if pending else None,
                pull_request=pending.pull_request if pending else None,
            )
        )


def _superseded(pending: Proposal | None, work: Work) -> int:
    if pending is None:
        return 0
    started_afresh = work.start.proposal_tip and not work.continued
    return len(pending.commits) if started_afresh else pending.superseded


def _next_tip(
    ctx: Context, work: Work, commit: str, tip: str | None, latest: Proposal | None
) -> str | None:
    """Where the branch belongs now. None if the run has undone all that was proposed."""
    git, start = git_of(ctx.project), work.start
    if tip and git.is_ancestor(commit, tip):  # moved just before a crash
        return tip
    if work.continued and tip != start.proposal_tip:
        turned_down = tip is None and not proposals.is_merged(
            ctx.project, start.proposal_tip or commit, start.base
        )
        if turned_down:
            raise RoutinesError("the proposal that this run built on was rejected meanwhile")
    if tip and tip != start.proposal_tip and not proposals.is_spent(ctx, tip, start.base, latest):
        message = "Merge what was added while the routine ran"
        return git.commit(merging.merged_tree(git, commit, tip), [commit, tip], message)
    edited = latest and latest.state is Review.PENDING and latest.edited
    if tip and edited and not work.continued:
        raise RoutinesError(f"it holds your commits and conflicts with {start.base}; review it")
    return None if git.tree(commit) == git.tree(start.base_commit) and not edited else commit
