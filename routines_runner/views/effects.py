"""When what a file says takes effect for automatic runs, and what a person must do first."""

from enum import StrEnum

from msgspec import Struct

from routines_runner.definition.grants import describe_drift, describe_excess
from routines_runner.definition.loading import Definition
from routines_runner.models.switch import Switch
from routines_runner.repo.default_branch import default_branch
from routines_runner.store.context import Context


class WayToApply(StrEnum):
    ENABLE = "enable"
    DISABLE = "disable"


class Effect(Struct, frozen=True):
    is_on: bool
    awaits: str | None  # where the text must get to before automatic runs read it
    drift: str | None = None
    excess: str | None = None
    step: WayToApply | None = None  # what applies it, if that can be done now


def effect_of(ctx: Context, definition: Definition, switch: Switch | None = None) -> Effect:
    """Say when the valid copy on disk takes effect, and what a person must do first.

    A switch that is given stands in for the stored one.
    """
    routine = definition.valid()
    awaits = _awaited(ctx, definition)
    switch = switch or ctx.enabled_switch(routine.name)
    if switch is None:
        return Effect(is_on=False, awaits=awaits)
    drift = describe_drift(switch, routine)
    excess = describe_excess(switch, routine)
    step = None
    if drift and routine.triggers.is_on_demand(has_token=switch.armed.api):
        step = WayToApply.DISABLE  # which does not read the file
    elif awaits:
        drift, excess = (advice and f"{advice}, once {awaits}" for advice in (drift, excess))
    elif drift or excess:
        step = WayToApply.ENABLE
    return Effect(True, awaits, drift, excess, step)


def _awaited(ctx: Context, definition: Definition) -> str | None:
    routine = definition.valid()
    library = ctx.library
    followed = library.automatic(routine.name)
    upstream = library.upstream_of(routine.name)
    if routine.follow and not upstream:
        return "it is pushed to the remote's default branch"
    if followed and followed.routine == routine:
        return None
    if upstream:
        return f"it is pushed to {upstream}"
    default = None if library.lacks_default_branch() else default_branch(ctx.project)
    return f"it is merged into {default.name if default else 'the default branch'}"
