"""Hand changes that were not proposed to a later run: a reply, or the next after a cut-off."""

from routines_runner.kinds.memory import earlier_turns
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.plan import RunPlan, RunResult, as_warning
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.proposals.unfinished import goes_further
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context


def of_same_job(ctx: Context, plan: RunPlan) -> Run | None:
    """Return the latest run that was cut off in the job that this one is given."""
    run = plan.run
    if not plan.routine.is_agent:
        return None
    waiting = ctx.store.runs.handing_on(run.project, run.routine)
    return next((other for other in waiting if _job_of(other) == _job_of(run)), None)


def _job_of(run: Run) -> object:
    request = run.request
    task = None
    if run.traits.payload_is_a_task and not request.item:
        task = request.payload
    return run.item_id, request.inputs, request.start_commit, task


_WAITING = "its changes are unfinished, and the next run carries on from them unless you reject it"


def hand_on(ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
    """Mark an agent's changes for the next run, if a limit has cut it off. Safe to repeat."""
    run = plan.run
    work = result.work
    if not (work and work.commit and result.outcome.is_cut_off and plan.routine.is_agent):
        return result
    if work.is_withheld or work.unmerged or run.speaker is Speaker.PULL_REQUEST:
        return result  # only a reply can deal with these
    git = git_of(ctx.project)
    if not git.resolve(work.commit):  # a worker could not send it
        return result
    made_progress = False
    if earlier := _handed_in(ctx, work.start):
        made_progress = goes_further(git, work.handed_over, work.commit, earlier)
        if not made_progress:
            result = result.with_warning(f"it got no further than run {earlier.id}")
    ctx.store.runs.update(run, hands_on=True, made_progress=made_progress)
    return result.with_warning(_WAITING)


def stop_handing_on(ctx: Context, run: Run, why: str) -> None:
    """Take the mark off a run's changes, and let its warning say what became of them."""
    waiting = as_warning(_WAITING)
    warnings = tuple(as_warning(why) if each == waiting else each for each in run.warnings)
    ctx.store.runs.update(run, hands_on=False, warnings=warnings)


def release(ctx: Context, run: Run) -> None:
    """Take the mark off the changes that an ended run was handed, if it has them now."""
    if not (run.succeeded or (run.hands_on and run.status is Status.FAILED)):
        return
    earlier = _handed_to(ctx, run)
    while earlier and not earlier.hands_on:  # a reply may have them by way of a failed run
        earlier = _handed_to(ctx, earlier)
    if earlier:
        stop_handing_on(ctx, earlier, f"run {run.id} has taken over its unfinished job")


def _handed_to(ctx: Context, run: Run) -> Run | None:
    situation = ctx.store.situations.get(run.id)
    return _handed_in(ctx, situation.start) if situation else None


def _handed_in(ctx: Context, start: Start | None) -> Run | None:
    """Return the run whose changes were put on top of a start."""
    if start is None or start.unfinished_run is None:
        return None
    return ctx.store.runs.get(start.unfinished_run)


def of_thread(ctx: Context, run: Run) -> Run | None:
    """Return the thread's latest turn that failed with changes, or whose question is still open.

    What was cancelled or dismissed is not wanted.
    """
    for earlier in filter(run.answers, reversed(earlier_turns(ctx, run))):
        if earlier.reason is Reason.EXPLAINED:
            continue
        if earlier.succeeded:
            return earlier if _still_asks(ctx, earlier) else None
        if earlier.commit and earlier.status is Status.FAILED:
            return earlier
    return None


def _still_asks(ctx: Context, run: Run) -> bool:
    """Whether its question is open. A later run that asked the same may hold it now."""
    still_open = ctx.store.runs.questions(run.project, run.routine)
    return any(other.question == run.question for other in still_open)
