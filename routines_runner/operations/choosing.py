"""Which routines `enable` and `disable` act on, when that is more than one."""

from collections.abc import Sequence

from routines_runner.context import Context
from routines_runner.definition.sources import folded
from routines_runner.models.switch import OffReason
from routines_runner.operations import moves
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import require_file, routine_name
from routines_runner.team.membership import definition_to_enable


def named_to_enable(ctx: Context, names: Sequence[str]) -> list[str]:
    """Raises if one is unknown, so that a typo changes nothing."""
    require_a_person(ctx.store, "enable a routine")
    found = (
        ctx.library.on_disk(name) or definition_to_enable(ctx, name) or require_file(ctx, name)
        for name in names
    )
    return list(dict.fromkeys(definition.name for definition in found))


def all_to_enable(ctx: Context) -> tuple[list[str], dict[str, str]]:
    """Of the project's own files: those to enable, and the others, each with why not."""
    require_a_person(ctx.store, "enable a routine")
    names = sorted(ctx.library.disk.names(), key=folded)
    left = {name: cause for name in names if (cause := _why_not(ctx, name))}
    return [name for name in names if name not in left], left


def on_before_the_move(ctx: Context) -> list[str]:
    require_a_person(ctx.store, "enable a routine")
    moves.confirm_move(ctx)
    switches = ctx.store.switches.of_project(ctx.project.id)
    return [switch.routine for switch in switches if switch.reason is OffReason.MOVED]


def named_to_disable(ctx: Context, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(routine_name(ctx, name) for name in names))


def all_to_disable(ctx: Context) -> list[str]:
    """With personal routines and loops, and those that `enable --moved` would switch on."""
    switches = ctx.store.switches.of_project(ctx.project.id)
    return [s.routine for s in switches if s.enabled or s.reason is OffReason.MOVED]


def _why_not(ctx: Context, name: str) -> str | None:
    switch, definition = ctx.switch(name), ctx.library.automatic(name)
    if switch and switch.is_spent(ctx.now):
        return "it has completed"
    if not (definition and definition.routine) or (switch and switch.frequency):
        return None
    triggers = definition.routine.triggers
    has_token = ctx.store.tokens.of_routine(ctx.project.id, name)
    if triggers.cadence.on_demand and not (triggers.events or has_token):
        return "it has no cadence or trigger"
    return None
