"""Record what a run is given, so that a replay can be given the same."""

from routines_runner.models.plan import RunPlan
from routines_runner.models.situation import Situation
from routines_runner.models.work import Start
from routines_runner.repo.branches import head_commit
from routines_runner.repo.git import git_of
from routines_runner.repo.names import start_ref
from routines_runner.store.context import Context


def record(ctx: Context, plan: RunPlan) -> None:
    """Store the situation of a complete plan. A later attempt's replaces an earlier one's."""
    start = plan.start
    if start and _may_be_on_no_branch(plan, start):
        commit = start.unfinished or start.carried or start.base_commit
        git_of(ctx.project)("update-ref", start_ref(plan.run.id), commit)
    seen_commit = _seen_commit(plan)
    situation = Situation(
        start, plan.memory, plan.last_success_at, had_verify=bool(plan.routine.verify)
    )
    with ctx.store.transaction(synced=False):  # a run that a power cut ends needs none
        ctx.store.runs.update(plan.run, seen_commit=seen_commit)
        ctx.store.situations.put(plan.run.id, situation)


def _seen_commit(plan: RunPlan) -> str | None:
    if plan.start:
        return plan.start.base_commit
    if plan.run.request.gate_commit:  # the checkout may have moved since its gate was asked
        return head_commit(plan.project)
    return plan.memory.commit


def _may_be_on_no_branch(plan: RunPlan, start: Start) -> bool:
    """Whether git could collect the commit: a try's, an event's, or one that was rebased."""
    if plan.is_disposable or start.made_on or start.unfinished:
        return True
    return start.carried not in (None, start.proposal_tip)
