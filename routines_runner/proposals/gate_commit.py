"""The commit that a gate is asked about, which is known before there is a worktree."""

from contextlib import suppress

from routines_runner.models.plan import RunPlan, Stop
from routines_runner.proposals.base import base_of
from routines_runner.proposals.start import fresh_base
from routines_runner.repo import branches
from routines_runner.repo.branches import head_commit
from routines_runner.repo.git import GitError


def commit_for_gate(plan: RunPlan) -> str | None:
    """Only `fetch` reaches for the network here, as a gate may be checked every minute."""
    project, routine, request = plan.project, plan.routine, plan.run.request
    if not routine.worktree or (request.trial and request.trial.of_checkout):
        return head_commit(project)
    with suppress(GitError, Stop):  # the run says what is wrong, if its gate finds work
        fetched = fresh_base(project, routine).base_commit if routine.fetch else None
        return (
            request.start_commit
            or fetched
            or branches.resolve_base(project, base_of(project, routine))
        )
    return None
