"""Check a run's file, grant, budget and active hours before it starts."""

from datetime import datetime, timedelta

from routines_runner.definition.grants import complaint, completed
from routines_runner.errors import RoutinesError
from routines_runner.kinds import tries
from routines_runner.models.outcomes import Outcome, Reason, failed, skipped
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.reports.missing import how_to_bring_back
from routines_runner.scheduling import agent_edits, budget
from routines_runner.store.context import Context

# A run that starts this soon after its due time is on time.
GRACE = timedelta(seconds=60)


def read_routine(ctx: Context, name: str, trigger: Trigger) -> Routine | Outcome:
    """Return the routine to run, or the run's outcome if its file is missing or invalid."""
    if gone := ctx.library.absence:
        return skipped(Reason.MISSING, gone)
    try:
        definition = ctx.library.copy_for(trigger, name)
    except RoutinesError as error:
        return failed(Reason.SETUP, f"Its file could not be read: {error}")
    if definition is None:
        fix = how_to_bring_back(ctx, name)
        where = ctx.library.upstream_of(name) or ctx.project.routines
        return skipped(Reason.MISSING, f"Its file is gone from {where}; {fix}.")
    if definition.held:
        return skipped(Reason.CHANGED, f"It is held, as {definition.held}.")
    return definition.routine or failed(Reason.INVALID, " ".join(map(str, definition.errors[:5])))


def reason_to_skip(ctx: Context, run: Run, routine: Routine) -> Outcome | None:
    return (
        _exceeds_grant(ctx, run, routine)
        or over_budget(ctx, routine)
        or tries.out_of_money(ctx, run)
    )


def closed_until(ctx: Context, run: Run) -> datetime | None:
    """Return when the routine's active hours open, or None if the run need not wait."""
    switch = ctx.switch(run.routine)
    if switch is None or not run.kind.keeps_hours:
        return None
    cadence = switch.armed.cadence
    prompt = not run.attempts and ctx.now - run.due_at < GRACE
    just_due = prompt and cadence.opening(run.due_at) == run.due_at
    opening = cadence.opening(ctx.now)
    return None if just_due or opening == ctx.now else opening


def out_of_hours(ctx: Context, run: Run) -> Outcome | None:
    """Skip a wall-clock due time outside the active hours. An interval or an event waits."""
    switch = ctx.switch(run.routine)
    cadence = switch.armed.cadence if switch else None
    if cadence and (cadence.crons or cadence.once) and run.kind.on_cadence:
        summary = f"It could only start outside `active_hours: {cadence.active}`."
        return None if run.attempts else skipped(Reason.INACTIVE_HOURS, summary)
    return None


def over_budget(ctx: Context, routine: Routine) -> Outcome | None:
    cause = budget.why_spent(ctx, routine)
    return skipped(Reason.BUDGET, cause) if cause else None


def complete_grant(ctx: Context, switch: Switch) -> Switch:
    """Record the keys that the release which enabled the routine did not, as they are now."""
    definition = ctx.library.automatic(switch.routine) if switch.allowed.unrecorded else None
    if definition is None or definition.routine is None:
        return switch
    with ctx.store.transaction():
        switch = ctx.switch(switch.routine) or switch
        allowed = completed(switch.allowed, definition.routine)
        return ctx.store.switches.update(switch, allowed=allowed)


def _exceeds_grant(ctx: Context, run: Run, routine: Routine) -> Outcome | None:
    switch = ctx.switch_of(run)
    allowed = agent_edits.review(ctx, complete_grant(ctx, switch) if switch else run)
    if not (allowed and (problem := complaint(allowed, routine))):
        return None
    fix = f"run {switch.enable_again()}" if switch else "trigger it again"
    return skipped(Reason.CHANGED, f"{problem[0].upper()}{problem[1:]}. If you agree, {fix}.")
