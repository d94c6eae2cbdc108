"""Keep tries that were started together within one budget, however many run at once.

Each is given a share as its own `budget` when it is claimed. What it leaves goes to later ones.
"""

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.outcomes import Outcome, Reason, Status, cancelled, skipped
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.trial import Trial
from routines_runner.store.context import Context
from routines_runner.system.text import dollars

_TOO_LITTLE = 0.0001  # US dollars


class _Balance(Struct, frozen=True):
    left: float  # neither spent nor promised
    enough: float
    running: int
    queued: int  # apart from the one in question
    is_known: bool  # no try has used tokens that have no price


def must_wait(ctx: Context, run: Run) -> bool:
    """Whether too little is left for it to finish, and running tries may give some back."""
    balance = _balance(ctx, run)
    if balance is None or not balance.running:
        return False
    return balance.left < balance.enough - _TOO_LITTLE


def out_of_money(ctx: Context, run: Run) -> Outcome | None:
    balance = _balance(ctx, run)
    if balance is None:
        return None
    if not balance.is_known:
        return skipped(Reason.BUDGET, "`--budget` cannot hold: an earlier try's cost is unknown.")
    if balance.left < _TOO_LITTLE:
        return skipped(Reason.BUDGET, "The earlier tries have used up `--budget`.")
    return None


def within_share(ctx: Context, run: Run, routine: Routine) -> Routine:
    """Return the routine with the try's share as its `budget`.

    What is left is divided among the tries that can start now, but not too thinly.
    """
    balance = _balance(ctx, run)
    if balance is None:
        return routine
    starting = max(min(run.concurrency - balance.running, balance.queued + 1), 1)
    share = max(balance.left / starting, min(balance.enough, balance.left))
    return replace(routine, budget=min(share, routine.budget or share))


def blame_share(trial: Trial, plan: RunPlan, result: RunResult) -> RunResult:
    """Call a try cancelled that only `--budget` has stopped: that is no fault of the routine."""
    if result.outcome.reason in (Reason.BUDGET, Reason.UNPRICED):
        return replace(result, outcome=cancelled(Reason.BUDGET, result.outcome.summary))
    share = plan.routine.budget
    if result.cap == "budget" and share != trial.routine.budget:
        summary = f"Stopped at {dollars(share)}, its share of `--budget`."
        return replace(result, outcome=cancelled(Reason.BUDGET, summary))
    return result


def _balance(ctx: Context, run: Run) -> _Balance | None:
    trial = run.trial
    if not (trial.budget and run.caller and trial.routine.is_agent):
        return None
    others = [other for other in ctx.store.runs.of_caller(run.caller) if other.id != run.id]
    running = [plan for other in others if (plan := ctx.store.plans.get(other.id))]
    spent = sum(other.cost_usd or 0 for other in others)
    promised = sum(plan.routine.budget or 0 for plan in running)
    return _Balance(
        left=trial.budget - spent - promised,
        enough=trial.enough,
        running=len(running),
        queued=sum(other.status is Status.QUEUED for other in others),
        is_known=not any(other.tokens and other.cost_usd is None for other in others),
    )
