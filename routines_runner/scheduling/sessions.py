"""Choose the agent session that a run continues, and the folder that it does so in."""

from msgspec.structs import replace

from routines_runner.memory import earlier_turns
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine, Session
from routines_runner.models.runs import Run
from routines_runner.run import workspace
from routines_runner.store.context import Context
from routines_runner.system import locks, paths


def session_for(ctx: Context, run: Run, routine: Routine) -> str | None:
    """That of a reply's thread, of a loop, or of the last run with `session: continue`."""
    if run.request.reply:
        turns = (turn for turn in reversed(earlier_turns(ctx, run)) if turn.engine == run.engine)
        return next((turn.session_id for turn in turns if turn.session_id), None)
    if (switch := ctx.switch_of(run)) and switch.loop:
        return switch.loop.session_id
    if routine.session is Session.CONTINUE and (last := ctx.store.runs.last_with_session(run)):
        return last.session_id
    return None


def choose_folder(ctx: Context, plan: RunPlan) -> RunPlan:
    """A session is full of its folder's paths, so a new worktree takes the place of its last."""
    runs, run = ctx.store.runs, plan.run
    last = runs.last_with_session(run, plan.resume_session) if plan.resume_session else None
    plan = replace(plan, session_went_on=bool(last and last.thread_id != run.thread_id))
    if not plan.routine.worktree:
        moved = last and (last.worktree or last.request.checkout != run.request.checkout)
        return replace(plan, session_moved=bool(moved))
    if last and last.worktree:
        # Recorded before the look. `open` locks before its own, so one of us sees the other.
        runs.update(run, worktree=last.worktree)
        there = replace(plan, run=replace(run, worktree=last.worktree))
        if not _is_in_use(ctx, there):
            return there
    plan = workspace.in_own_folder(plan)
    runs.update(run, worktree=plan.run.worktree)
    return plan


def _is_in_use(ctx: Context, plan: RunPlan) -> bool:
    """By another run, by `routines open`, or for work that could not be saved."""
    worktree = workspace.worktree_of(plan)
    users = [run for run in ctx.store.runs.running() if run.worktree == plan.run.worktree]
    opened = locks.is_locked(paths.opened_lock(worktree.folder.name))
    return len(users) > 1 or opened or worktree.exists() or worktree.admin.exists()
