"""Keep what a personal routine has left in a project from the project's routine of that name.

Notes, guidance, items, proposals and history are all stored under the name. So a name that a
personal routine has used is marked, and all of it moves to another name before the project's
routine may run. `team/exchange.py` shares nothing under a marked name.
"""

from itertools import count

from routines_runner.errors import UsageError, command
from routines_runner.models.routine import Routine
from routines_runner.models.switch import OffReason
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming.state import move_state, require_idle
from routines_runner.proposals.renaming import Refs
from routines_runner.repo import notes
from routines_runner.scheduling.end import switch_off
from routines_runner.store.context import Context
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.views.lookup import known_name


def use_name(ctx: Context, routine: Routine) -> None:
    """Record whose the name is for a run that a person asks for. Raise if it is the other's."""
    name = routine.name
    if _is_in_the_way(ctx, routine):
        fix = f"{command('trigger', name)} or {command('enable', name)} sets them aside"
        raise UsageError(f"the runs and notes of {name} are your personal routine's; {fix}")
    if routine.personal and _is_on_for_the_project(ctx, name):
        fix = f"pull or check out its file, or run {command('disable', name)}"
        raise UsageError(f"your personal {name} cannot run while the project's is on; {fix}")
    note_use(ctx, routine)


def note_use(ctx: Context, routine: Routine) -> None:
    """Record whose the name is. Call it before anything is stored under the name."""
    if ctx.library.generated.routine_files(routine.name):  # its name is made up, and used once
        return
    key = RoutineKey(ctx.project.id, routine.name)
    switch = ctx.switch(routine.name)
    if routine.personal and not _is_on_for_the_project(ctx, routine.name):
        if switch and switch.shared:  # it is off, and would still tell its team of new notes
            ctx.store.switches.remove(switch)
            ctx.store.key_values.set(StateKey.TEAM, None, key)
        ctx.store.key_values.set(StateKey.PERSONAL, True, key)
    elif switch and switch.allowed.personal:  # whose grant is about to be replaced
        ctx.store.key_values.set(StateKey.PERSONAL, True, key)
    elif not (
        ctx.store.key_values.get(StateKey.BEGUN_BY_PROJECT, bool, key) or _may_be_personal(ctx, key)
    ):
        ctx.store.key_values.set(StateKey.BEGUN_BY_PROJECT, True, key)


def make_way(ctx: Context, routine: Routine) -> str | None:
    """Move a personal namesake's past out of the routine's way. Return what to tell the owner."""
    if not _is_in_the_way(ctx, routine):
        return None
    ctx = registered(ctx)
    old = routine.name
    new = _free_name(ctx, old)
    with Refs.locked(ctx, old, new) as refs:
        with ctx.store.transaction():
            require_idle(ctx, old)
            if switch := ctx.enabled_switch(old):
                switch_off(ctx, switch, OffReason.DISABLED)
            ctx.store.key_values.set(StateKey.PERSONAL, True, RoutineKey(ctx.project.id, old))
            refs.make_new()
            move_state(ctx, old, new, refs.renamed)
            if (switch := ctx.switch(new)) and switch.upstream:  # the remote has no such name
                ctx.store.switches.remove(switch)
        refs.remove_old()
    return (
        f"Your personal {old} is off here. It keeps its notes, guidance, items, proposals, token "
        f"and history under the name {new}, as in {command('memory', new)}."
    )


def _is_in_the_way(ctx: Context, routine: Routine) -> bool:
    """Say whether a project's routine would inherit what a personal one has left."""
    if routine.personal:
        return False
    key = RoutineKey(ctx.project.id, routine.name)
    switch = ctx.switch(routine.name)
    if ctx.store.key_values.get(StateKey.PERSONAL, bool, key) or (
        switch and switch.allowed.personal
    ):
        # A file that its owner has moved into the project keeps its past, until a team gets it.
        return bool(ctx.library.personal.routine_files(routine.name) or routine.follow)
    if ctx.store.key_values.get(StateKey.BEGUN_BY_PROJECT, bool, key) or (switch and switch.shared):
        return False
    return routine.shared and _may_be_personal(ctx, key)  # in doubt it stays private


def _is_on_for_the_project(ctx: Context, name: str) -> bool:
    switch = ctx.enabled_switch(name)
    return bool(switch and not switch.allowed.personal)


def _may_be_personal(ctx: Context, key: RoutineKey) -> bool:
    """Say whether a personal file could have left something before names were marked."""
    if not ctx.library.personal.routine_files(key.routine):
        return False
    return bool(
        ctx.store.runs.history(key.project, key.routine, 1)
        or ctx.store.items.of_routine(key.project, key.routine)
        or ctx.store.key_values.get(StateKey.GUIDANCE, str, key)
        or (ctx.project.git_dir and notes.read_notes(ctx.project, key.routine))
    )


def _free_name(ctx: Context, name: str) -> str:
    names = (f"{name}-personal{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(other for other in names if known_name(ctx, other) is None)
