"""Hold an engine, a model or the machine after a fault that is no routine's, and lift the hold."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.messages import outbox
from routines_runner.models.holds import (
    MACHINE,
    Hold,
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
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.secrets import from_keychain
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import clock, keychain, machine
from routines_runner.system.environment import matches_any

_HOUR = timedelta(hours=1)
_SHORTEST = timedelta(minutes=1)  # a reset time in the past must not make runs spin
_SHORTEST_FOR_MACHINE = timedelta(seconds=10)


def hold_for(plan: RunPlan, result: RunResult, now: datetime) -> Hold | None:
    """The hold that an attempt's result calls for, here or on a worker."""
    reason, message, engine = result.outcome.reason, result.outcome.summary, plan.routine.engine
    if reason not in HOLDING:
        return None
    if reason is Reason.MACHINE:
        subject, project = (
            (MACHINE, None) if machine.fault() else (str(plan.project.root), plan.project.id)
        )
        return Hold(subject, reason, message, now, now + _SHORTEST_FOR_MACHINE, project)
    if reason is Reason.KEYCHAIN:
        own = from_keychain(None, plan.routine.secrets)
        subject = secret_subject(own[0]) if own else login_subject(engine)
        return Hold(subject, reason, message, now, now + _HOUR)
    subject = model_subject(engine, result.limited_model or "")
    if subject not in subjects(engine, plan.routine.model, result.usage.model):
        subject = engine  # a narrower hold would not keep this very run back
    return Hold(
        subject, reason, message, now, max(result.resets_at or now + _HOUR, now + _SHORTEST)
    )


def note_start(ctx: Context, run: Run) -> None:
    """Drop the holds that are over, and let no other run test a failed login for an hour."""
    if run.caller or run.runs_on:  # it was not held, or has a worker's login
        return
    active = ctx.store.holds.active(ctx.now)
    for hold in ctx.store.holds.all():
        if hold.subject not in active:
            ctx.store.holds.remove(hold)
        elif hold.reason is Reason.AUTH and hold.subject == run.engine:
            ctx.store.holds.put(replace(hold, until=ctx.now + _HOUR))


def update_hold(ctx: Context, plan: RunPlan, run: Run, result: RunResult) -> None:
    """Set or lift holds by what an attempt has shown."""
    hold = hold_for(plan, result, ctx.now)
    if run.worker and not (hold and _is_this_machines(hold, plan)):
        if hold:
            _alert_about_worker(ctx, run, hold)
    elif hold is None:
        _lift(ctx, plan, run, result.outcome.status)
    elif hold.reason is Reason.AUTH and _has_own_login(plan.routine):
        _alert_daily(ctx, run, f"The login of {run.routine} failed", hold.message)
    elif not (hold.reason is Reason.KEYCHAIN and run.caller):  # a shell may lack the daemon's bus
        _impose(ctx, run, hold)


def lift_if_keychain_is_open(store: Store) -> None:
    """Asking takes a while, so unlike a disk it is not looked at whenever the holds are read."""
    if keychain.is_open():
        store.holds.remove_for(Reason.KEYCHAIN)


def _is_this_machines(hold: Hold, plan: RunPlan) -> bool:
    """A run for a worker can fail before it leaves, as when its gate needs `secrets.env`."""
    if hold.reason is Reason.KEYCHAIN:
        return AttemptFolder(plan.run).handover.read() is None
    return hold.reason is Reason.MACHINE and bool(machine.fault(plan.project.root))


def _impose(ctx: Context, run: Run, hold: Hold) -> None:
    earlier = ctx.store.holds.active(ctx.now).get(hold.subject)
    if earlier and earlier.reason is hold.reason:
        hold = replace(hold, since=earlier.since)
    ctx.store.holds.put(hold)
    title, body = f"{hold.subject} is held", describe_hold(hold)
    if hold.reason is Reason.KEYCHAIN:  # it may lock every night, with several secrets in it
        _alert_daily(ctx, run, "Runs wait for the keychain", body)
    elif hold.reason is Reason.MACHINE:  # a disk that is nearly full comes and goes
        _alert_daily(ctx, run, title, body)
    else:
        said = f"\nIt said: {hold.message}" if hold.reason is Reason.USAGE_LIMIT else ""
        outbox.alert(ctx, run, f"hold {hold.subject} {hold.since.isoformat()}", title, body + said)


def _lift(ctx: Context, plan: RunPlan, run: Run, status: Status) -> None:
    """A success says nothing of another login or model, or of a fault that came after its start."""
    if _has_own_login(plan.routine):
        return
    for hold in holds_on(ctx.store.holds.active(ctx.now), run.project, subjects_of(run)):
        if plan.now < hold.since or hold.reason in (Reason.MACHINE, Reason.KEYCHAIN):
            continue
        if status is Status.SUCCEEDED:
            ctx.store.holds.remove(hold)
        elif status is Status.SKIPPED and hold.reason is Reason.AUTH and not run.caller:
            ctx.store.holds.put(replace(hold, until=ctx.now))  # the gate stopped the probe


def _alert_about_worker(ctx: Context, run: Run, hold: Hold) -> None:
    """Alert once a day. The worker keeps its own holds."""
    title, body = f"{hold.subject} is paused on the worker {run.worker}", f"It said: {hold.message}"
    if hold.reason is Reason.MACHINE:
        title = f"The worker {run.worker} is paused"
    elif hold.reason is Reason.KEYCHAIN:
        title = f"Runs wait for the keychain of the worker {run.worker}"
    elif hold.reason is Reason.AUTH:
        body += "\nDo that on the worker, and restart it."
    _alert_daily(ctx, run, title, body)


def _has_own_login(routine: Routine) -> bool:
    """Whether `env` sets a login, whose failure must not hold other routines."""
    logins = ENGINES[routine.engine].login_variables
    return any(matches_any(name, logins) for name in routine.env)


def _alert_daily(ctx: Context, run: Run, title: str, body: str) -> None:
    outbox.alert(ctx, run, f"{title} {clock.start_of_day(ctx.now).isoformat()}", title, body)
