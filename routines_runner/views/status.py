"""Routines as they stand, and their next times."""

from datetime import datetime
from itertools import islice

from routines_runner.cadence.model import Cadence
from routines_runner.models.lifespan import Lifespan
from routines_runner.scheduling.overview import Overview, Overviews
from routines_runner.store.context import Context
from routines_runner.views.lookup import routine_name


def list_routines(ctx: Context) -> list[Overview]:
    """With every personal routine that the project could enable."""
    return Overviews(ctx).all(ctx.library.written_names())


def show(ctx: Context, name: str) -> Overview:
    return Overviews(ctx).one(routine_name(ctx, name))


def cadence_of(ctx: Context, name: str) -> Cadence:
    """The one that is armed, or else the one that `enable` would arm now."""
    name = routine_name(ctx, name)
    if switch := ctx.enabled_switch(name):
        return switch.armed.cadence
    return ctx.library.require(name).valid().triggers.cadence


def next_times(ctx: Context, name: str, count: int, after: datetime | None) -> list[datetime]:
    name, start = routine_name(ctx, name), after or ctx.now.replace(microsecond=0)
    cadence, switch = cadence_of(ctx, name), ctx.enabled_switch(name)
    definition = ctx.library.automatic(name) if switch else ctx.library.on_disk(name)
    lifespan = Lifespan.of(definition.routine if definition else None, switch)
    if switch is None:
        cadence = cadence.started(start, ctx.project.seed_for(name))
    elif cadence.pace and after is None:  # each run picks the one after it
        return list(lifespan.due_times(switch))
    return list(islice(lifespan.cut(cadence.times(start)), 1 if cadence.pace else count))
