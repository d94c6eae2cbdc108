"""Remember that a routine's gate could not run, and say so once."""

from routines_runner.messages import outbox
from routines_runner.models.plan import RunPlan
from routines_runner.run.gates import Check
from routines_runner.scheduling.overview import GateFault, describe_gate_fault
from routines_runner.store.context import Context
from routines_runner.store.tables import Mark
from routines_runner.system.text import hashed


def record(ctx: Context, plan: RunPlan, check: Check) -> None:
    """An answer clears the fault. A manual run counts for nothing, since it has another PATH."""
    routine, switch = plan.routine, ctx.switch_of(plan.run)
    if not (switch and routine.gate):
        return
    shut = not (check.cannot_tell and routine.gate_fail_open)
    fault = GateFault(routine.gate, check.fault, shut) if check.fault else None
    if fault == ctx.store.marks.get(Mark.GATE_FAULT, GateFault, switch):
        return
    with ctx.store.transaction():
        ctx.store.marks.set(Mark.GATE_FAULT, fault, switch)
        if fault:
            since = switch.enabled_at.isoformat()
            incident = f"gate {switch.project} {switch.routine} {since} {hashed(fault.gate)}"
            title, body = f"{routine.name} has a broken gate", describe_gate_fault(routine, fault)
            outbox.alert(ctx, plan.run, incident, title, f"{routine.name}: {body}.")
