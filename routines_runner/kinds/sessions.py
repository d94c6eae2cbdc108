"""Choose the agent session that a run continues, and the folder that it does so in."""

from msgspec.structs import replace

from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine, Session
from routines_runner.models.runs import Run
from routines_runner.run import workspace
from routines_runner.store.context import Context
from routines_runner.system import locks, paths


def of_routine(ctx: Context, run: Run, routine: Routine) -> str | None:
    """Return the session of a loop, or of the last run with `session: continue`."""
    switch = ctx.switch_of(run)
    if switch and switch.loop:
        return switch.loop.session_id
    if routine.session is not Session.CONTINUE:
        return None
    last = ctx.store.runs.last_with_session(run)
    return last.session_id if last else None


def choose_folder(ctx: Context, plan: RunPlan) -> RunPlan:
    """Name the run's worktree. A session is full of its folder's paths, so it keeps its last."""
    runs = ctx.store.runs
    run = plan.run
    last = None
    if plan.resume_session:
        last = runs.last_with_session(run, plan.resume_session)
    plan = replace(plan, session_went_on=bool(last and last.thread_id != run.thread_id))
    if not plan.routine.worktree:
        return replace(plan, session_moved=bool(last and _was_in_another_folder(last, run)))
    if last and last.worktree:
        # Recorded before the look. `open` locks before its own, so one of us sees the other.
        runs.update(run, worktree=last.worktree)
        there = replace(plan, run=replace(run, worktree=last.worktree))
        if not _is_in_use(ctx, there):
            return there
    plan = workspace.in_own_folder(plan)
    runs.update(run, worktree=plan.run.worktree)
    return plan


def _was_in_another_folder(last: Run, run: Run) -> bool:
    return bool(last.worktree) or last.request.checkout != run.request.checkout


def _is_in_use(ctx: Context, plan: RunPlan) -> bool:
    """Whether another run, `routines open` or work that could not be saved has the folder."""
    users = [run for run in ctx.store.runs.running() if run.worktree == plan.run.worktree]
    if len(users) > 1:
        return True
    worktree = workspace.worktree_of(plan)
    if locks.is_locked(paths.opened_lock(worktree.folder.name)):
        return True
    return worktree.exists() or worktree.admin.exists()
