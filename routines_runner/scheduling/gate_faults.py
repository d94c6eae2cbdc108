"""Remember that a routine's gate could not run, say so once, and say what may be wrong."""

import shlex
from pathlib import PurePosixPath

from msgspec import Struct

from routines_runner.errors import command
from routines_runner.messages import outbox
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.run.gates import Check
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system.text import hashed


class GateFault(Struct, frozen=True):
    """Why a gate gave no answer at its last automatic check."""

    gate: str
    cause: str
    shut: bool  # whether the run was skipped for it


def record(ctx: Context, plan: RunPlan, check: Check) -> None:
    """Store the check's fault, or clear the last one.

    A manual run counts for nothing, since it has another PATH.
    """
    routine = plan.routine
    switch = ctx.switch_of(plan.run)
    if not (switch and routine.gate):
        return
    shut = not (check.cannot_tell and routine.gate_fail_open)
    fault = GateFault(routine.gate, check.fault, shut) if check.fault else None
    if fault == ctx.store.key_values.get(StateKey.GATE_FAULT, GateFault, switch):
        return
    with ctx.store.transaction():
        ctx.store.key_values.set(StateKey.GATE_FAULT, fault, switch)
        if fault:
            since = switch.enabled_at.isoformat()
            incident = f"gate {switch.project} {switch.routine} {since} {hashed(fault.gate)}"
            title = f"{routine.name} has a broken gate"
            body = f"{routine.name}: {_describe(routine, fault)}."
            outbox.alert(ctx, plan.run, incident, title, body)


def describe_gate_fault(ctx: Context, switch: Switch, routine: Routine) -> str | None:
    """Say so if the gate, as it is now written, failed at its last check."""
    if not routine.gate:
        return None
    fault = ctx.store.key_values.get(StateKey.GATE_FAULT, GateFault, switch)
    if fault is None or fault.gate != routine.gate:
        return None
    return _describe(routine, fault)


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
    return (
        f"its gate failed at the last check, so it {effect} ({fault.cause}); correct `gate`, or "
        f"run {command('enable', routine.name)} from a shell in which the gate works"
    )
