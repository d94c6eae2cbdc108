"""A try that is given what an earlier run was given."""

from msgspec.structs import replace

from routines_runner.kinds.trial import TrialKind
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context


class ReplayKind(TrialKind):
    def situate(self, ctx: Context, plan: RunPlan) -> RunPlan:
        """Complete the plan with the situation that was stored when the replay was queued."""
        original = self.trial.like
        situation = ctx.store.situations.get(plan.run.id)
        assert original and situation
        start = situation.start
        if start is None:
            raise Stop(skipped(Reason.MISSING, f"The commit of run {original.id} is not known."))
        commit = start.unfinished or start.carried or start.base_commit
        if not git_of(ctx.project).resolve(commit):
            gone = (
                f"{commit[:10]}, the commit of run {original.id}, is no longer in the repository."
            )
            raise Stop(skipped(Reason.MISSING, gone))
        remarks = (f"It replays run {original.id}.", *self.trial.remarks)
        return replace(
            plan,
            start=replace(start, remarks=remarks),
            memory=situation.memory,
            last_success_at=situation.last_success_at,
        )
