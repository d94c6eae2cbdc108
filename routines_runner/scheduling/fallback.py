"""After an attempt that found its engine or model unavailable, decide whether another gets it."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from routines_runner.models.choices import Outage, Unavailable
from routines_runner.models.holds import subjects
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Request, Run
from routines_runner.scheduling import choices
from routines_runner.scheduling.allocate import Conditions
from routines_runner.scheduling.holds import hold_for
from routines_runner.store.context import Context


def record(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> Run | None:
    """Note the choices that the failure rules out. None if it says nothing about any."""
    found = {one.choice: one for one in _unavailable(plan, run, result, ctx.now)}
    if not found:
        return None
    known = {one.choice: one for one in run.request.unavailable} | found
    request = replace(run.request, unavailable=tuple(known.values()))
    return ctx.store.runs.update(run, request=request)


def wait_for_another(ctx: Context, plan: RunPlan, run: Run) -> float | None:
    """Return the seconds until a run goes on elsewhere, at no cost in retries. None if it does not.

    Each choice gives one such move, so they come to an end.
    """
    conditions = Conditions.read(ctx.store, ctx.settings, ctx.now)
    chosen = conditions.choose(run)
    if not (choices.has_tried(chosen) or conditions.why_unavailable(chosen)):
        return 0
    # A fallback that is broken must not end a run that would have waited without it.
    is_broken = any(one.for_good and one.choice == run.choice for one in run.request.unavailable)
    waits = is_broken and run.traits.automatic and choices.any_left(run)
    return plan.routine.retry_delay if waits else None


def for_a_retry(request: Request) -> Request:
    """Forget the outages that may pass, so that a retry starts again from the first."""
    return replace(request, unavailable=tuple(u for u in request.unavailable if not u.overloaded))


def _unavailable(
    plan: RunPlan, run: Run, result: RunResult, now: datetime
) -> Iterator[Unavailable]:
    reason = result.outcome.reason
    if result.outage and reason is Reason.ERROR:
        cause = f"{run.choice} was {result.outage}"
        lasts = result.outage is Outage.UNAVAILABLE
        yield Unavailable(run.choice, cause, run.model, overloaded=not lasts, for_good=lasts)
    elif reason is Reason.ENGINE_MISSING:
        for choice in run.choices:
            if choice.engine == run.engine:
                yield Unavailable(choice, f"{run.engine} was not installed", for_good=True)
    elif reason in (Reason.AUTH, Reason.USAGE_LIMIT):
        hold = hold_for(plan, result, now)
        if hold is None:
            return
        for choice in run.choices:
            model = run.model if choice == run.choice else None
            if hold.subject in subjects(run, choice.engine, choice.model, model):
                yield Unavailable(choice, hold.cause, model, for_good=reason is Reason.AUTH)
