"""A try: a run of which only the cost counts. It brings its own routine, and keeps nothing."""

from msgspec.structs import replace

from routines_runner.kinds import tries
from routines_runner.kinds.base import RunKind
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.trial import Trial
from routines_runner.store.context import Context


class TrialKind(RunKind):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def own_routine(self) -> Routine:
        return self.trial.routine

    def must_wait(self, ctx: Context, run: Run) -> bool:
        return tries.must_wait(ctx, run)

    def reason_to_skip(self, ctx: Context, run: Run) -> Outcome | None:
        return tries.out_of_money(ctx, run)

    def adjust(self, ctx: Context, plan: RunPlan) -> RunPlan:
        return replace(
            plan,
            routine=tries.within_share(ctx, plan.run, plan.routine),
            origin=self.trial.origin,
        )

    def explain(self, plan: RunPlan, result: RunResult) -> RunResult:
        return tries.blame_share(self.trial, plan, result)
