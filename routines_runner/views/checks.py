"""`check`: find the problems in a project's routine files."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from routines_runner.definition.chains import chain_fault
from routines_runner.definition.grants import describe_drift, describe_excess
from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.definition.problems import Problem
from routines_runner.models.routine import After, Routine
from routines_runner.scheduling.gate_faults import describe_gate_folder
from routines_runner.store.context import Context
from routines_runner.views.effects import effect_of
from routines_runner.views.readiness import Readiness


def check(ctx: Context, names: Sequence[str] = ()) -> list[Problem]:
    """Return the problems of the named routines, or of all."""
    names = names or names_to_check(ctx)
    problems = faults(ctx, names, Readiness(ctx))
    for name in names:
        problems += _unapplied(ctx, ctx.library.require(name))
    return problems


def names_to_check(ctx: Context) -> list[str]:
    """Return the project's routines, and the personal ones that it has enabled."""
    library = ctx.library
    personal = (name for name in library.personal.names() if ctx.enabled_switch(name))
    return sorted({*library.disk.names(), *personal})


def faults(ctx: Context, names: Sequence[str], readiness: Readiness) -> list[Problem]:
    """Return what is wrong with these routines, whether they are on or off."""
    chains = cache(partial(chains_of, ctx.library))
    problems = []
    for definition in map(ctx.library.require, names):
        problems += [*definition.problems, *readiness.problems(definition)]
        routine = definition.routine
        if routine is None:
            continue
        if routine.triggers.after and (fault := chain_fault(routine.name, chains())):
            problems.append(definition.place("after").error(fault))
        if elsewhere := describe_gate_folder(routine):
            problems.append(definition.place("cwd").warning(elsewhere))
    return list(dict.fromkeys(problems))  # a base's problem shows once, however many extend it


def extenders(library: Library) -> list[str]:
    return [name for name in library.written_names() if "extends" in library.require(name).places]


def chain_fault_when_armed(ctx: Context, routine: Routine) -> str | None:
    """Check `after` against the files and what is armed, since the two can differ."""
    if not routine.triggers.after:
        return None
    chains = chains_of(ctx.library)
    for name in ctx.store.switches.upstreams(ctx.project.id):  # its file may not have been pulled
        chains.setdefault(name, ())
    for switch in ctx.store.switches.following(ctx.project.id):
        chains[switch.routine] = (*chains.get(switch.routine, ()), *switch.armed.after)
    return chain_fault(routine.name, chains | {routine.name: routine.triggers.after})


def chains_of(library: Library) -> dict[str, tuple[After, ...]]:
    """Return what each routine runs after. One with an error follows none."""
    chains = {}
    for definition in map(library.require, library.written_names()):
        routine = definition.routine
        chains[definition.name] = routine.triggers.after if routine else ()
    return chains


def _unapplied(ctx: Context, definition: Definition) -> Iterator[Problem]:
    """Warn of the edits that wait for another `enable`."""
    routine = definition.routine
    switch = ctx.enabled_switch(definition.name)
    if routine is None or switch is None:
        return
    if not (describe_drift(switch, routine) or describe_excess(switch, routine)):
        return
    effect = effect_of(ctx, definition)  # only now, as it may ask git
    if effect.drift:
        yield definition.place("frequency").warning(effect.drift)
    if effect.excess:
        yield definition.place().warning(effect.excess)
