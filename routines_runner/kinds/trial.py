"""A try: a run of which only the cost counts. It brings its own routine, and keeps nothing."""

from msgspec.structs import replace

from routines_runner.errors import UsageError
from routines_runner.kinds import trial_budget
from routines_runner.kinds.base import RunKind
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan, RunResult, setup_failed
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.models.trial import Trial
from routines_runner.models.work import Start
from routines_runner.repo.branches import head_commit
from routines_runner.repo.uncommitted import commit_checkout
from routines_runner.run import asking
from routines_runner.store.context import Context
from routines_runner.system.text import some_of


class TrialKind(RunKind):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def lane(self, run: Run) -> str:
        return f"/{run.caller}"  # its batch; no routine has such a name

    def own_routine(self) -> Routine:
        return self.trial.routine

    def must_wait(self, ctx: Context, run: Run) -> bool:
        return trial_budget.must_wait(ctx, run)

    def reason_to_skip(self, ctx: Context, run: Run) -> Outcome | None:
        return trial_budget.out_of_money(ctx, run)

    def adjust(self, ctx: Context, plan: RunPlan) -> RunPlan:
        return replace(
            plan,
            routine=trial_budget.within_share(ctx, plan.run, plan.routine),
            origin=self.trial.origin,
            is_disposable=True,
        )

    def gate_commit(self, plan: RunPlan) -> str | None:
        if self.trial.of_checkout:
            return head_commit(plan.project)
        return super().gate_commit(plan)

    def start(self, ctx: Context, plan: RunPlan) -> Start:
        if self.trial.of_checkout:
            return _as_checked_out(plan.project)
        return super().start(ctx, plan)

    def check_nested_run(self, name: str) -> None:
        raise UsageError(f"this is inside a try, which must not start a real run of {name}")

    def check_reply(self, run: Run) -> None:
        cause = f"run {run.id} is a try, and a reply would be a real run"
        fix = "put your answer in the prompt, and run {} again"
        raise UsageStepError(Step(cause, fix, Action.TRY, name=run.routine))

    def check_review(self, run: Run) -> None:
        cause = f"run {run.id} is a try, which proposes nothing"
        raise UsageStepError(Step(cause, "{} makes a real run", Action.TRIGGER, name=run.routine))

    def explain(self, plan: RunPlan, result: RunResult) -> RunResult:
        return asking.only_shown(plan, trial_budget.blame_share(self.trial, plan, result))


def _as_checked_out(project: Project) -> Start:
    """Return a commit that has the checkout's files as they are now."""
    head = head_commit(project)
    if head is None:
        raise setup_failed("A try needs a commit to make its copy from; make a first commit.")
    commit, left_out = commit_checkout(project, head)
    remarks = []
    if commit != head:
        remarks.append("It has the checkout's uncommitted changes.")
    if left_out:
        remarks.append(f"It lacks {some_of(left_out)}: too large, or a repository.")
    return Start("the checkout", commit, remarks=tuple(remarks))
