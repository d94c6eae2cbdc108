"""Find out whether a `verify` that has failed also fails without the run's changes."""

from collections.abc import Mapping

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan, RunResult, Stop
from routines_runner.models.work import Start
from routines_runner.run.in_worktree import InWorktree
from routines_runner.run.limits import Limits
from routines_runner.run.log import RunLog
from routines_runner.run.steps import Steps
from routines_runner.system import processes


def compare(
    plan: RunPlan, result: RunResult, env: Mapping[str, str], log: RunLog, limits: Limits
) -> RunResult:
    """Add the answer to the result of an attempt whose work is saved, if there is one to be had.

    The base is checked out where that work was, so recovery has nothing new to clear away.
    """
    work = result.work
    if work is None or work.kept_folder:
        return result
    if plan.is_disposable and not (work.commit or work.continued):
        return result  # a try of the untouched base has shown just that
    start = work.start
    name = start.base_commit[:10] if start.made_on else start.base
    fails = _known_answer(plan)
    if fails is None:
        log.note(f"Trying `verify` on {name}, without this run's changes.")
        fails = _fails(_on_base(plan, start), env, log, limits)
    if fails is None:
        return result
    remark = f"it fails on {name} too" if fails else f"it passes on {name}"
    outcome = replace(result.outcome, summary=f"{result.outcome.summary} ({remark})")
    return replace(result, outcome=outcome, fails_on_base=fails)


def _known_answer(plan: RunPlan) -> bool | None:
    """Return what the previous attempt found, if this one had the same start."""
    request = plan.run.request
    if request.previous and request.work_to_resume:
        return request.previous.fails_on_base
    return None


def _on_base(plan: RunPlan, start: Start) -> RunPlan:
    """Return the plan with no proposal, unfinished work or session."""
    run = replace(plan.run, request=replace(plan.run.request, previous=None))
    untouched = Start(start.base, start.base_commit, made_on=start.made_on)
    return replace(plan, run=run, start=untouched, resume_session=None)


def _fails(plan: RunPlan, env: Mapping[str, str], log: RunLog, limits: Limits) -> bool | None:
    """Run `setup` and `verify` in a fresh worktree. None if they did not get to an answer."""
    assert plan.start
    workspace = InWorktree(plan, plan.start, limits.folder)
    steps = Steps(workspace, log, limits)
    try:
        steps.prepare(plan, env)
        steps.set_up()
        stop = steps.verify()
        if stop and stop.result.outcome.reason is not Reason.VERIFY:
            raise stop
        return stop is not None
    except (Stop, RoutinesError, OSError) as error:
        log.note(f"That gave no answer: {error}")
        return None
    finally:
        processes.sweep(plan.run.mark)
        workspace.enclosure.take_down(plan)
        workspace.remove()  # if that fails, `gc` finds it
