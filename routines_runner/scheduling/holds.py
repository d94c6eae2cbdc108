"""Hold an engine after a failed login or a usage limit, and lift the hold."""

from datetime import timedelta

from msgspec.structs import replace

from routines_runner.context import Context
from routines_runner.engines import ENGINES
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.records import Hold
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Reason, Run, Status
from routines_runner.reports import outbox
from routines_runner.reports.overview import describe_hold
from routines_runner.system import clock
from routines_runner.system.environment import matches_any

_HOUR = timedelta(hours=1)
_SHORTEST = timedelta(minutes=1)  # a reset time in the past must not make runs spin


def note_probe(ctx: Context, run: Run) -> None:
    """Let no other run test a failed login for an hour."""
    hold = ctx.store.holds.get(run.engine)
    if hold and hold.reason is Reason.AUTH:
        ctx.store.holds.put(replace(hold, until=ctx.now + _HOUR))


def update_hold(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> None:
    """Set or lift the engine's hold by what an attempt has shown."""
    if run.worker:
        _alert_about_worker(ctx, run, result)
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
            ctx.store.holds.put(replace(hold, until=ctx.now))  # the gate stopped the probe


def _alert_about_worker(ctx: Context, run: Run, result: RunResult) -> None:
    """Alert once a day. The worker pauses its own engine."""
    outcome = result.outcome
    if outcome.reason in (Reason.AUTH, Reason.USAGE_LIMIT):
        login = f"\nThere, {ENGINES[run.engine].how_to_log_in}, and restart the worker."
        body = f"It said: {outcome.summary}{login if outcome.reason is Reason.AUTH else ''}"
        _alert_daily(ctx, run, f"{run.engine} is paused on the worker {run.worker}", body)


def _has_own_login(routine: Routine) -> bool:
    """Whether `env` sets a login, whose failure must not hold other routines."""
    logins = ENGINES[routine.engine].login_variables
    return any(matches_any(name, logins) for name in routine.env)


def _alert_daily(ctx: Context, run: Run, title: str, body: str) -> None:
    outbox.alert(ctx, run, f"{title} {clock.start_of_day(ctx.now).isoformat()}", title, body)
