"""Find how a proposal may be delivered, when its run is over and its file may have changed."""

from msgspec.structs import replace

from routines_runner.definition.grants import excess
from routines_runner.models.records import DeliveryTerms, Proposal
from routines_runner.models.routine import Deliver, Routine
from routines_runner.models.runs import Run
from routines_runner.repo.environment import with_variables
from routines_runner.store.context import Context


def present_terms(ctx: Context, record: Proposal) -> tuple[Context, DeliveryTerms | None]:
    """Return the terms, and the project with the variables that git may have from the routine.

    A file that nobody has approved can only narrow the terms that the last run had.
    """
    run = ctx.store.runs.get(record.run)
    routine = _present_routine(ctx, record, run)
    if routine and _is_approved(ctx, routine, run):
        return as_for(ctx, routine)
    if routine and record.terms:
        narrower = min(routine.deliver, record.terms.deliver, key=list(Deliver).index)
        return ctx, replace(record.terms, deliver=narrower)
    return ctx, record.terms


def as_for(ctx: Context, routine: Routine) -> tuple[Context, DeliveryTerms]:
    """Return the same for a routine that is known to be allowed."""
    project = with_variables(ctx.project, routine.env)
    return Context.of(ctx.store, project, ctx.settings, ctx.now), DeliveryTerms.of(routine)


def _present_routine(ctx: Context, record: Proposal, run: Run | None) -> Routine | None:
    if run and not run.elsewhere:
        library = ctx.in_checkout(run.request.checkout).library
        return library.routine_for(run.trigger, record.routine)
    return ctx.library.automatic_routine(record.routine)


def _is_approved(ctx: Context, routine: Routine, run: Run | None) -> bool:
    if run and not run.elsewhere and run.digest == routine.digest:
        return True
    switch = ctx.switch(routine.name)
    return switch is not None and not excess(switch.allowed, routine)
