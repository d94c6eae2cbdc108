"""Holding an engine for a cause that is no routine's failure, and lifting the hold."""

from datetime import timedelta

from routines_runner.engines import ENGINES
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import Hold
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Reason, Run, Status
from routines_runner.scheduling import outbox
from routines_runner.scheduling.context import Context
from routines_runner.system import clock
from routines_runner.system.environment import matches_any

_HOUR = timedelta(hours=1)
_SHORTEST = timedelta(minutes=1)  # a reset time in the past must not make runs spin


def describe_hold(hold: Hold) -> str:
    if hold.reason is Reason.AUTH:
        remedy = ENGINES[hold.engine].how_to_log_in
        return f"The login of {hold.engine} failed; {remedy}, then `routines resume`."
    return (
        f"{hold.engine} is at its usage limit until {clock.stamp(hold.until)}; "
        "queued runs start then, or after `routines resume`."
    )


def note_probe(ctx: Context, run: Run) -> None:
    """A run that starts under a failed login is the hour's probe."""
    hold = ctx.store.holds.get(run.engine)
    if hold and hold.reason is Reason.AUTH:
        ctx.store.holds.update(hold, until=ctx.now + _HOUR)


def review_hold(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> None:
    """Set or lift the engine's hold by what an attempt has shown."""
    if run.worker:
        _tell_of_worker(ctx, run, result)
        return
    if _has_own_login(plan.routine) and result.outcome.reason is not Reason.USAGE_LIMIT:
        if result.outcome.reason is Reason.AUTH:
            _alert_daily(ctx, run, f"The login of {run.routine} failed", result.outcome.summary)
        return
    outcome, hold = result.outcome, ctx.store.holds.active(ctx.now).get(run.engine)
    if outcome.reason in (Reason.AUTH, Reason.USAGE_LIMIT):
        since = hold.since if hold and hold.reason is outcome.reason else ctx.now
        until = max(result.resets_at or ctx.now + _HOUR, ctx.now + _SHORTEST)
        hold = Hold(run.engine, outcome.reason, outcome.summary, since, until)
        ctx.store.holds.put(hold)
        incident = f"hold {hold.engine} {since.isoformat()}"
        body = f"{describe_hold(hold)}\nIt said: {hold.message}"
        outbox.alert(ctx, run, incident, f"{hold.engine} is held", body)
    elif hold and plan.now >= hold.since:
        if outcome.status is Status.SUCCEEDED:
            ctx.store.holds.remove(hold)
        elif outcome.status is Status.SKIPPED and hold.reason is Reason.AUTH and not run.caller:
            ctx.store.holds.update(hold, until=ctx.now)  # a probe that its gate stopped is none


def _tell_of_worker(ctx: Context, run: Run, result: RunResult) -> None:
    """A worker pauses its own engine, so all that is left is to say so, once a day."""
    outcome = result.outcome
    if outcome.reason in (Reason.AUTH, Reason.USAGE_LIMIT):
        login = f"\nThere, {ENGINES[run.engine].how_to_log_in}, and restart the worker."
        body = f"It said: {outcome.summary}{login if outcome.reason is Reason.AUTH else ''}"
        _alert_daily(ctx, run, f"{run.engine} is paused on the worker {run.worker}", body)


def _has_own_login(routine: Routine) -> bool:
    """Then it says nothing of the login that the other routines share."""
    logins = ENGINES[routine.engine].login_variables
    return any(matches_any(name, logins) for name in routine.env)


def _alert_daily(ctx: Context, run: Run, title: str, body: str) -> None:
    outbox.alert(ctx, run, f"{title} {clock.start_of_day(ctx.now).isoformat()}", title, body)
