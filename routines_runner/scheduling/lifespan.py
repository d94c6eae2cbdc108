"""Count a routine's runs towards `max_runs`, and tell when that or `until` has ended it."""

from datetime import datetime

from routines_runner.errors import UsageError
from routines_runner.kinds import kind_of
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.store.context import Context


def refuse_if_past(routine: Routine, triggers: Triggers, now: datetime) -> None:
    """Raise if `until` leaves the routine no time to run in. It is for `enable`."""
    lifespan = Lifespan(routine.until, triggers.cadence.zone)
    fix = "give a later day, or remove it"
    if not lifespan.includes(now):
        raise UsageError(f"`until: {routine.until}` has passed; {fix}")
    if not routine.until or triggers.events:
        return
    first = triggers.cadence.next_after(now)
    if first and not lifespan.includes(first):
        raise UsageError(f"nothing is due by `until: {routine.until}`; {fix}")


def runs_to_keep(ctx: Context, routine: Routine) -> int:
    """Return the count of runs that `enable` goes on from, which is 0 once it is used up."""
    switch = ctx.switch(routine.name)
    if switch and routine.max_runs and switch.runs_made < routine.max_runs:
        return switch.runs_made
    return 0


def may_matter(run: Run, as_it_ran: Routine | None) -> bool:
    """Whether a run that has ended is worth reading the file for. A refused retry has no plan."""
    if as_it_ran is None:
        return bool(run.attempts and run.is_to_blame)
    return bool(as_it_ran.until or as_it_ran.max_runs)


def count(ctx: Context, run: Run, routine: Routine) -> None:
    """Count an ended run if it started, and then succeeded or failed by its own fault."""
    switch = ctx.switch_of(run)
    did_work = run.attempts and (run.succeeded or run.is_to_blame)
    if switch and routine.max_runs and did_work and kind_of(run).uses_up_max_runs:
        ctx.store.switches.update(switch, runs_made=switch.runs_made + 1)


def has_nothing_to_come(ctx: Context, switch: Switch, routine: Routine) -> bool:
    """Whether it is over, or has no event, due time or run to wait for before its last day."""
    lifespan = Lifespan.of(routine, switch)
    if lifespan.is_over(ctx.now):
        return True
    if switch.armed.events or switch.next_due is None or lifespan.includes(switch.next_due):
        return False
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    return not any(run.traits.automatic for run in unfinished)
