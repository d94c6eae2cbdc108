"""Which routines `enable` and `disable` act on, when that is more than one."""

from collections.abc import Sequence
from typing import NamedTuple

from routines_runner.definition.sources import folded
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.switch import OffReason
from routines_runner.operations import moves
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import require_file, routine_name
from routines_runner.operations.switches import has_nothing_to_enable
from routines_runner.store.context import Context
from routines_runner.team.membership import definition_to_enable


class Chosen(NamedTuple):
    names: list[str]
    left_out: dict[str, str]  # each with the reason


def named_to_enable(ctx: Context, names: Sequence[str]) -> list[str]:
    """Raises if one is unknown, so that a typo changes nothing."""
    require_a_person(ctx.store, "enable a routine")
    found = (
        ctx.library.on_disk(name) or definition_to_enable(ctx, name) or require_file(ctx, name)
        for name in names
    )
    return list(dict.fromkeys(definition.name for definition in found))


def all_to_enable(ctx: Context) -> Chosen:
    """Of the project's own files."""
    require_a_person(ctx.store, "enable a routine")
    return _sort_out(ctx, sorted(ctx.library.disk.names(), key=folded))


def on_before_the_move(ctx: Context) -> Chosen:
    """Those that a move of the repository switched off."""
    require_a_person(ctx.store, "enable a routine")
    moves.confirm_move(ctx)
    switches = ctx.store.switches.of_project(ctx.project.id)
    names = [switch.routine for switch in switches if switch.reason is OffReason.MOVED]
    return _sort_out(ctx.at(ctx.now), names)


def named_to_disable(ctx: Context, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(routine_name(ctx, name) for name in names))


def all_to_disable(ctx: Context) -> list[str]:
    """With personal routines and loops, and those that `enable --moved` would switch on."""
    switches = ctx.store.switches.of_project(ctx.project.id)
    return [s.routine for s in switches if s.enabled or s.reason is OffReason.MOVED]


def _sort_out(ctx: Context, names: list[str]) -> Chosen:
    left = {name: cause for name in names if (cause := _why_not(ctx, name))}
    return Chosen([name for name in names if name not in left], left)


def _why_not(ctx: Context, name: str) -> str | None:
    switch, definition = ctx.switch(name), ctx.library.automatic(name)
    routine = definition.routine if definition else None
    if switch and switch.is_spent(ctx.now):
        return "it has completed"
    if routine is None:
        return None  # `enable` says what is wrong with it
    if not Lifespan.of(routine, switch).includes(ctx.now):
        return f"`until: {routine.until}` has passed"
    if has_nothing_to_enable(ctx, routine):
        return "it has no cadence or trigger"
    return None
