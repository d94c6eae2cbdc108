"""Record what a run is given, so that a try can be given the same."""

from routines_runner.context import Context
from routines_runner.models.plan import RunPlan
from routines_runner.models.situation import Situation
from routines_runner.repo.git import git_of
from routines_runner.repo.head import head_commit
from routines_runner.repo.names import start_ref


def record(ctx: Context, plan: RunPlan) -> None:
    """Call it once the plan is complete. A later attempt's record replaces an earlier one's."""
    start, run = plan.start, plan.run
    situation = Situation(
        plan.now, start, plan.memory, plan.last_success_at, had_verify=bool(plan.routine.verify)
    )
    # No branch has a proposal that was rebased for this run, or the commit of an event.
    if start and (start.made_on or start.carried not in (None, start.proposal_tip)):
        git_of(ctx.project)("update-ref", start_ref(run.id), start.carried or start.base_commit)
    commit = start.base_commit if start else head_commit(plan.project)
    with ctx.store.transaction(synced=False):  # a run that a power cut ends needs none
        ctx.store.runs.update(run, seen_commit=commit)
        ctx.store.situations.put(run.id, situation)
