"""A run that is only described. It is never queued, so `kind_of` does not know it."""

from msgspec.structs import replace

from routines_runner.kinds.base import RunKind
from routines_runner.models.plan import RunPlan
from routines_runner.models.work import Start
from routines_runner.proposals.base import base_of
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.repo import branches
from routines_runner.store.context import Context


class DryRunKind(RunKind):
    """It fetches nothing, and describes a run that a missing base or a review would stop."""

    def gate_commit(self, plan: RunPlan) -> str | None:
        return super().gate_commit(replace(plan, routine=replace(plan.routine, fetch=False)))

    def base(self, plan: RunPlan) -> Start:
        name = base_of(plan.project, plan.routine)
        return Start(name, branches.resolve_base(plan.project, name) or "HEAD")

    def with_proposal(self, ctx: Context, plan: RunPlan, base: Start) -> Start:
        return ProposalBranch.of(ctx, plan.run).preview(plan, base)
