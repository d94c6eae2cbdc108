"""Keep what a personal routine has left in a project from the project's routine of that name.

Notes, guidance, items, proposals and history are all stored under the name. So a name that a
personal routine has used is marked, and all of it moves to another name before the project's
routine may run. `team/exchange.py` shares nothing under a marked name.
"""

from itertools import chain, count

from routines_runner.errors import command
from routines_runner.models.routine import Routine
from routines_runner.models.steps import Action, Step, UsageStepError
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
        cause = f"the runs and notes of {name} are your personal routine's"
        fix = f"{command('trigger', name)} or {{}} sets them aside"
        raise UsageStepError(Step(cause, fix, Action.ENABLE, name=name, project=ctx.project.id))
    if routine.personal and _is_on_for_the_project(ctx, name):
        cause = f"your personal {name} cannot run while the project's is on"
        fix = "pull or check out its file, or run {}"
        raise UsageStepError(Step(cause, fix, Action.DISABLE, name=name))
    note_use(ctx, routine)


def note_use(ctx: Context, routine: Routine) -> None:
    """Record whose the name is. Call it before anything is stored under the name."""
    if ctx.library.generated.routine_files(routine.name):  # its name is made up, and used once
        return
    name = routine.name
    switch = ctx.switch(name)
    if routine.personal and not _is_on_for_the_project(ctx, name):
        if switch and switch.shared:  # it is off, and would still tell its team of new notes
            ctx.store.switches.remove(switch)
            ctx.store.key_values.set(StateKey.TEAM, None, switch)
        _mark(ctx, name, StateKey.PERSONAL)
    elif switch and switch.allowed.personal:  # whose grant is about to be replaced
        _mark(ctx, name, StateKey.PERSONAL)
    elif not _is_marked(ctx, name, StateKey.BEGUN_BY_PROJECT) and not _may_be_personal(ctx, name):
        _mark(ctx, name, StateKey.BEGUN_BY_PROJECT)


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
            _mark(ctx, old, StateKey.PERSONAL)
            refs.make_new()
            move_state(ctx, old, new, refs.renamed)
            moved = ctx.switch(new)
            if moved and moved.upstream:  # the remote has no such name
                ctx.store.switches.remove(moved)
        refs.remove_old()
    return (
        f"Your personal {old} is off here. It keeps its notes, guidance, items, proposals, token "
        f"and history under the name {new}, as in {command('memory', new)}."
    )


def _is_in_the_way(ctx: Context, routine: Routine) -> bool:
    """Say whether a project's routine would inherit what a personal one has left."""
    if routine.personal:
        return False
    name = routine.name
    switch = ctx.switch(name)
    was_enabled_as_personal = switch and switch.allowed.personal
    if _is_marked(ctx, name, StateKey.PERSONAL) or was_enabled_as_personal:
        # A file that its owner has moved into the project keeps its past, until a team gets it.
        return bool(ctx.library.personal.routine_files(name) or routine.follow)
    was_enabled_as_shared = switch and switch.shared
    if _is_marked(ctx, name, StateKey.BEGUN_BY_PROJECT) or was_enabled_as_shared:
        return False
    return bool(routine.shared) and _may_be_personal(ctx, name)  # in doubt it stays private


def _mark(ctx: Context, name: str, mark: StateKey) -> None:
    ctx.store.key_values.set(mark, True, RoutineKey(ctx.project.id, name))


def _is_marked(ctx: Context, name: str, mark: StateKey) -> bool:
    return bool(ctx.store.key_values.get(mark, bool, RoutineKey(ctx.project.id, name)))


def _is_on_for_the_project(ctx: Context, name: str) -> bool:
    switch = ctx.enabled_switch(name)
    return bool(switch and not switch.allowed.personal)


def _may_be_personal(ctx: Context, name: str) -> bool:
    """Say whether a personal file could have left something before names were marked."""
    if not ctx.library.personal.routine_files(name):
        return False
    project = ctx.project
    return bool(
        ctx.store.runs.history(project.id, name, 1)
        or ctx.store.items.of_routine(project.id, name)
        or ctx.store.key_values.get(StateKey.GUIDANCE, str, RoutineKey(project.id, name))
        or (project.git_dir and notes.read_notes(project, name))
    )


def _free_name(ctx: Context, name: str) -> str:
    """Return NAME-personal or, if that is taken, NAME-personal-2 and so on."""
    first = f"{name}-personal"
    numbered = (f"{first}-{number}" for number in count(2))
    return next(other for other in chain([first], numbered) if known_name(ctx, other) is None)
