"""Read the file that a run is to follow, and say what to do if it is gone."""

from routines_runner.definition.grants import completed, grant_for, with_defaults
from routines_runner.errors import RoutinesError, command
from routines_runner.models.outcomes import Outcome, Reason, failed, skipped
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.store.context import Context

_LISTED_ERRORS = 5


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
    if definition.routine is None:
        return failed(Reason.INVALID, " ".join(map(str, definition.errors[:_LISTED_ERRORS])))
    return definition.routine


def complete_grant(ctx: Context, switch: Switch) -> Switch:
    """Record the keys that the release which enabled the routine did not, as they are now."""
    if not switch.allowed.unrecorded:
        return switch
    routine = ctx.library.automatic_routine(switch.routine)
    if routine is None:
        return switch
    with ctx.store.transaction():
        switch = ctx.switch(switch.routine) or switch
        allowed = completed(switch.allowed, routine)
        return ctx.store.switches.update(switch, allowed=allowed)


def how_to_bring_back(ctx: Context, name: str) -> str:
    """Say what to do about a routine whose file is gone, which is often a `git mv`."""
    new_name = _new_name(ctx, name) or "NEW"
    fixes = [f"if you renamed it, run {command('rename', name, new_name)}"]
    if ctx.enabled_switch(name):
        fixes.append("or else restore it, or disable it")
    return "; ".join(fixes)


def _new_name(ctx: Context, name: str) -> str | None:
    """Return the one unused routine that says the same, or else fires and may do the same."""
    switch = ctx.switch(name)
    digests = []
    if switch:
        digests.append(switch.allowed.digest)
    last = ctx.store.runs.last_completed(ctx.project.id, name)
    if last and last.digest:
        digests.append(last.digest)
    unused = _without_a_switch(ctx)
    alike = [routine for routine in unused if routine.digest in digests]
    if switch and not alike:
        alike = [routine for routine in unused if _has_the_terms_of(switch, routine)]
    return alike[0].name if len(alike) == 1 else None


def _has_the_terms_of(switch: Switch, routine: Routine) -> bool:
    if routine.triggers != switch.declared:
        return False
    return with_defaults(grant_for(routine)) == with_defaults(switch.allowed)


def _without_a_switch(ctx: Context) -> list[Routine]:
    switched = {switch.routine for switch in ctx.store.switches.of_project(ctx.project.id)}
    names = [name for name in ctx.library.written_names() if name not in switched]
    definitions = map(ctx.library.require, names)
    return [definition.routine for definition in definitions if definition.routine]
