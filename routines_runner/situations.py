"""Record what a run is given, and give a replay the same."""

from msgspec.structs import replace

from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.models.situation import Situation
from routines_runner.repo.branches import head_commit
from routines_runner.repo.git import git_of
from routines_runner.repo.names import start_ref
from routines_runner.store.context import Context


def record(ctx: Context, plan: RunPlan) -> None:
    """Call it once the plan is complete. A later attempt's record replaces an earlier one's."""
    start, run = plan.start, plan.run
    situation = Situation(
        start, plan.memory, plan.last_success_at, had_verify=bool(plan.routine.verify)
    )
    # No branch need have a try's commit, an event's, or a proposal that was rebased for the run.
    if start and (
        run.request.trial or start.made_on or start.carried not in (None, start.proposal_tip)
    ):
        git_of(ctx.project)("update-ref", start_ref(run.id), start.carried or start.base_commit)
    commit = start.base_commit if start else head_commit(plan.project)
    with ctx.store.transaction(synced=False):  # a run that a power cut ends needs none
        ctx.store.runs.update(run, seen_commit=commit)
        ctx.store.situations.put(run.id, situation)


def give_again(ctx: Context, plan: RunPlan) -> RunPlan:
    """Complete a replay's plan with the situation that was stored for it. Raises `Stop`."""
    situation, trial = ctx.store.situations.get(plan.run.id), plan.run.request.trial
    assert situation and trial and trial.like
    if (start := situation.start) is None:
        raise Stop(skipped(Reason.MISSING, f"The commit of run {trial.like.id} is not known."))
    if not git_of(ctx.project).resolve(commit := start.carried or start.base_commit):
        gone = f"{commit[:10]}, the commit of run {trial.like.id}, is no longer in the repository."
        raise Stop(skipped(Reason.MISSING, gone))
    remarks = (f"It replays run {trial.like.id}.", *trial.remarks)
    return replace(
        plan,
        start=replace(start, remarks=remarks),
        memory=situation.memory,
        last_success_at=situation.last_success_at,
    )
