"""Remember that a check for work could not run, say so once, and say what may be wrong."""

import shlex
from datetime import datetime, timedelta
from pathlib import PurePosixPath

from msgspec import Struct

from routines_runner.errors import command
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.plan import CouldNotLook, RunPlan
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.run.gates import Check
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock
from routines_runner.system.text import hashed

_LONGEST_OUTAGE = timedelta(days=2)  # a longer one has a cause here, such as a certificate


class GateOutage(Struct, frozen=True):
    """Every check with this command since then has failed to ask GitHub."""

    gate: str
    cause: str  # of the first
    since: datetime


class GateFault(Struct, frozen=True):
    """Why `gate` or `for_each` gave no answer at its last automatic check."""

    gate: str  # the command
    cause: str
    shut: bool  # whether the run was skipped for it
    is_refusal: bool = False  # by GitHub, so the cause names its own fix


def heed(ctx: Context, plan: RunPlan, check: Check) -> None:
    """Store the check's fault, or clear its last one.

    The first run that GitHub turns away fails, so that it is in the inbox. The next are skipped,
    so that the routine is still on when the login is back. An outage that lasts counts the same.
    """
    lasting = _lasting_outage(ctx, plan, check)
    fault = _fault_of(plan.routine, check, check.refusal or lasting)
    before = _record(ctx, plan, check, fault)
    is_known = before and before.is_refusal
    if fault and fault.is_refusal and fault.shut and not is_known:
        raise CouldNotLook(failed(Reason.SETUP, f"{fault.cause}."), check.diagnostics)


def _lasting_outage(ctx: Context, plan: RunPlan, check: Check) -> str | None:
    """Keep track of an outage, and describe one that has gone on for too long."""
    switch = ctx.switch_of(plan.run)
    if switch is None:
        return None
    outage = ctx.store.key_values.get(StateKey.GATE_OUTAGE, GateOutage, switch)
    if outage and (outage.gate != check.command or outage.since < switch.enabled_at):
        outage = None
    if check.outage is None:
        if outage:
            ctx.store.key_values.set(StateKey.GATE_OUTAGE, None, switch)
        return None
    if outage is None:
        outage = GateOutage(check.command, check.outage, ctx.now)
        ctx.store.key_values.set(StateKey.GATE_OUTAGE, outage, switch)
    if ctx.now - outage.since < _LONGEST_OUTAGE:
        return None
    since = clock.stamp_to_keep(outage.since)
    return f"GitHub has been out of reach for `{check.key}` since {since} ({outage.cause})"


def _fault_of(routine: Routine, check: Check, refusal: str | None) -> GateFault | None:
    is_gate = check.key == "gate"
    cause = refusal
    if cause is None and is_gate:  # any other fault of `for_each` fails the run
        cause = check.fault
    if cause is None:
        return None
    shut = not (is_gate and check.cannot_tell and routine.gate_fail_open)
    return GateFault(check.command, cause, shut, is_refusal=bool(refusal))


def _record(ctx: Context, plan: RunPlan, check: Check, fault: GateFault | None) -> GateFault | None:
    """Store the fault, and return the one before it. A manual run has another PATH and login."""
    routine = plan.routine
    switch = ctx.switch_of(plan.run)
    if switch is None:
        return None
    before = _standing(ctx, switch, routine)
    says_nothing_of_it = before and (before.gate != check.command or check.outage)
    if fault == before or (fault is None and says_nothing_of_it):
        return before
    with ctx.store.transaction():
        ctx.store.key_values.set(StateKey.GATE_FAULT, fault, switch)
        if fault and not (fault.is_refusal and fault.shut):  # whose failed run is alert enough
            since = switch.enabled_at.isoformat()
            day = clock.start_of_day(ctx.now).isoformat()  # so that a relapse alerts again
            incident = f"gate {switch.project} {switch.routine} {since} {day} {hashed(fault.gate)}"
            title = f"{routine.name} has a broken gate"
            body = f"{routine.name}: {_describe(routine, fault)}."
            outbox.alert(ctx, plan.run, incident, title, body)
    return before


def _standing(ctx: Context, switch: Switch, routine: Routine) -> GateFault | None:
    """Return the stored fault, if its command is still written that way."""
    if not routine.is_gated:
        return None
    fault = ctx.store.key_values.get(StateKey.GATE_FAULT, GateFault, switch)
    return fault if fault and fault.gate in (routine.gate, routine.for_each) else None


def describe_gate_fault(ctx: Context, switch: Switch, routine: Routine) -> str | None:
    """Say so if a check for work, as it is now written, failed the last time."""
    fault = _standing(ctx, switch, routine)
    return _describe(routine, fault) if fault else None


def describe_gate_folder(routine: Routine) -> str | None:
    """Say so if a check for work seems to expect `cwd`."""
    folder = PurePosixPath(routine.cwd)
    checks = {"gate": routine.gate, "for_each": routine.for_each}
    keys = [f"`{key}`" for key, text in checks.items() if text and str(folder) not in text]
    if not (keys and folder.parts):
        return None
    return (
        f"the command in {' and '.join(keys)} runs in the project's root, not in `cwd`; "
        f"to look there, start it with `cd {shlex.quote(str(folder))} &&`"
    )


def _describe(routine: Routine, fault: GateFault) -> str:
    effect = "is skipped" if fault.shut else "runs unchecked"
    if fault.is_refusal:
        return f"it {effect}, as {fault.cause}"
    return (
        f"its gate failed at the last check, so it {effect} ({fault.cause}); correct `gate`, or "
        f"run {command('enable', routine.name)} from a shell in which the gate works"
    )
