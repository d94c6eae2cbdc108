"""Keep tries that were started together within one budget, however many run at once.

Each is given a share as its own `budget` when it is claimed. What it leaves goes to later ones.
"""

from msgspec.structs import replace

from routines_runner.context import Context
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Outcome, Reason, Run, Status, cancelled, skipped
from routines_runner.system.text import dollars

_LEAST_SHARE = 0.001


def out_of_money(ctx: Context, run: Run) -> Outcome | None:
    share = _share(ctx, run)
    if share is not None and share < _LEAST_SHARE:
        return skipped(Reason.BUDGET, "The earlier tries have used up `--budget`.")
    return None


def within_share(ctx: Context, run: Run, routine: Routine) -> Routine:
    share = _share(ctx, run)
    return (
        routine if share is None else replace(routine, budget=min(share, routine.budget or share))
    )


def blame_share(plan: RunPlan, result: RunResult) -> RunResult:
    """A try that only its share has stopped says nothing against the routine."""
    trial, share, outcome = plan.run.request.trial, plan.routine.budget, result.outcome
    at_budget = outcome.reason is Reason.CAP and "`budget`" in outcome.summary
    if trial and at_budget and share != trial.routine.budget:
        summary = f"Stopped at {dollars(share)}, its share of `--budget`."
        return replace(result, outcome=cancelled(Reason.BUDGET, summary))
    return result


def _share(ctx: Context, run: Run) -> float | None:
    """What is neither spent nor promised, divided among the tries that can start now."""
    trial = run.request.trial
    if not (trial and trial.budget and run.caller and trial.routine.is_agent):
        return None
    others = [other for other in ctx.store.runs.of_caller(run.caller) if other.id != run.id]
    running = [plan for other in others if (plan := ctx.store.plans.get(other.id))]
    spent = sum(other.cost_usd or 0 for other in others)
    promised = sum(plan.routine.budget or 0 for plan in running)
    queued = sum(other.status is Status.QUEUED for other in others)
    starting = max(min(run.concurrency - len(running), queued + 1), 1)
    return (trial.budget - spent - promised) / starting
