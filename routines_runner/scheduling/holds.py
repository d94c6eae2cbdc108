"""Hold an engine, a model or the machine after a fault that is no routine's, and lift the hold."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.executors import executor_of
from routines_runner.messages import outbox
from routines_runner.models.holds import (
    MACHINE,
    Hold,
    account_of,
    describe_hold,
    holds_on,
    login_subject,
    model_subject,
    secret_subject,
    subjects,
    subjects_of,
)
from routines_runner.models.outcomes import HOLDING, Reason, Status
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Run
from routines_runner.run.secrets import from_keychain
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import keychain, machine

_HOUR = timedelta(hours=1)
_SHORTEST = timedelta(minutes=1)  # a reset time in the past must not make runs spin
_SHORTEST_FOR_MACHINE = timedelta(seconds=10)


def hold_for(plan: RunPlan, result: RunResult, now: datetime) -> Hold | None:
    """Return the hold that an attempt's result calls for, here or on a worker."""
    reason = result.outcome.reason
    message = result.outcome.summary
    engine = plan.routine.engine
    if reason not in HOLDING:
        return None
    if reason is Reason.MACHINE:
        until = now + _SHORTEST_FOR_MACHINE
        if machine.fault():
            return Hold(MACHINE, reason, message, now, until)
        return Hold(str(plan.project.root), reason, message, now, until, plan.project.id)
    if reason is Reason.KEYCHAIN:
        own = from_keychain(None, plan.routine.secrets)
        subject = secret_subject(own[0]) if own else login_subject(engine)
        return Hold(subject, reason, message, now, now + _HOUR)
    account = account_of(plan.run, engine)
    subject = model_subject(account, result.limited_model or "")
    if subject not in subjects(plan.run, engine, plan.routine.model, result.usage.model):
        subject = account  # a narrower hold would not keep this very run back
    until = result.resets_at or now + _HOUR
    return Hold(subject, reason, message, now, max(until, now + _SHORTEST))


def note_start(ctx: Context, run: Run) -> None:
    """Drop the holds that are over, and let no other run test a failed login for an hour."""
    if run.caller:  # it was not held
        return
    if not executor_of(run).runs_engines_here:
        return
    active = ctx.store.holds.active(ctx.now)
    for hold in ctx.store.holds.all():
        if hold.subject not in active:
            ctx.store.holds.remove(hold)
        elif hold.reason is Reason.AUTH and hold.subject in subjects_of(run):
            ctx.store.holds.put(replace(hold, until=ctx.now + _HOUR))


def update_hold(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> None:
    """Set or lift holds by what an attempt has shown."""
    hold = hold_for(plan, result, ctx.now)
    if executor_of(run).takes_over_hold(ctx, plan, run, hold):
        return
    if hold is None:
        _lift(ctx, plan, run, result.outcome.status)
    elif hold.reason is Reason.AUTH and run.engine in run.own_logins:
        outbox.alert_daily(ctx, run, f"The login of {run.routine} failed", hold.message)
    elif not (hold.reason is Reason.KEYCHAIN and run.caller):  # a shell may lack the daemon's bus
        _impose(ctx, run, hold)


def lift_if_keychain_is_open(store: Store) -> None:
    """Lift the keychain's holds if it is open.

    Asking takes a while, so unlike a disk it is not looked at whenever the holds are read.
    """
    if keychain.is_open():
        store.holds.remove_for(Reason.KEYCHAIN)


def _impose(ctx: Context, run: Run, hold: Hold) -> None:
    earlier = ctx.store.holds.active(ctx.now).get(hold.subject)
    if earlier and earlier.reason is hold.reason:
        hold = replace(hold, since=earlier.since)
    ctx.store.holds.put(hold)
    title = f"{hold.name} is held"
    body = describe_hold(hold)
    if hold.reason is Reason.KEYCHAIN:  # it may lock every night, with several secrets in it
        outbox.alert_daily(ctx, run, "Runs wait for the keychain", body)
    elif hold.reason is Reason.MACHINE:  # a disk that is nearly full comes and goes
        outbox.alert_daily(ctx, run, title, body)
    else:
        if hold.reason is Reason.USAGE_LIMIT:
            body += f"\nIt said: {hold.message}"
        outbox.alert(ctx, run, f"hold {hold.subject} {hold.since.isoformat()}", title, body)


def _lift(ctx: Context, plan: RunPlan, run: Run, status: Status) -> None:
    """Lift the holds that the run's success has shown to be over.

    It says nothing of another login or model, or of a fault that came after its start.
    """
    for hold in holds_on(ctx.store.holds.active(ctx.now), run.project, subjects_of(run)):
        if plan.now < hold.since or hold.reason in (Reason.MACHINE, Reason.KEYCHAIN):
            continue
        if status is Status.SUCCEEDED:
            ctx.store.holds.remove(hold)
        elif status is Status.SKIPPED and hold.reason is Reason.AUTH and not run.caller:
            ctx.store.holds.put(replace(hold, until=ctx.now))  # the gate stopped the probe
