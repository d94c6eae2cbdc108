"""Where a try starts: where a run would, but it only looks at the proposal."""

from routines_runner.models.plan import RunPlan, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.routine import WhenPending
from routines_runner.models.work import Start
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.start import fresh_base
from routines_runner.repo import merging
from routines_runner.repo.branches import head_commit
from routines_runner.repo.uncommitted import commit_checkout
from routines_runner.store.context import Context


def start_of_try(ctx: Context, plan: RunPlan) -> Start:
    run, trial = plan.run, plan.run.request.trial
    if trial and trial.of_checkout:
        return _as_checked_out(ctx.project)
    start = fresh_base(ctx.project, plan.routine)
    if plan.routine.when_pending is WhenPending.CONTINUE:
        return ProposalBranch.of(ctx, run).preview(run, start)
    return start


def _as_checked_out(project: Project) -> Start:
    head = head_commit(project)
    if head is None:
        raise setup_failed("A try needs a commit to make its copy from; make a first commit.")
    commit, left_out = commit_checkout(project, head)
    remarks = ["It has the checkout's uncommitted changes."] if commit != head else []
    if left_out:
        remarks.append(f"It lacks {merging.some_of(left_out)}: too large, or a repository.")
    return Start("the checkout", commit, remarks=tuple(remarks))
