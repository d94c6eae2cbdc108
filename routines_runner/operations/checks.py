"""`check`: find the problems in a project's routine files."""

from collections.abc import Sequence

from routines_runner.context import Context
from routines_runner.definition.chains import chain_fault
from routines_runner.definition.library import Library
from routines_runner.definition.problems import Problem
from routines_runner.models.routine import After, Routine
from routines_runner.operations.readiness import Readiness
from routines_runner.reports.overview import describe_drift, describe_excess, describe_gate_folder


def check(ctx: Context, names: Sequence[str] = ()) -> list[Problem]:
    """Return the problems of the named routines, or of all."""
    library = ctx.library
    chains, readiness, problems = _chains(library), Readiness(ctx), []
    for definition in map(library.require, names or sorted(library.disk.names())):
        problems += [*definition.problems, *readiness.problems(definition)]
        if (routine := definition.routine) is None:
            continue
        if fault := chain_fault(routine.name, chains):
            problems.append(definition.place("after").error(fault))
        if elsewhere := describe_gate_folder(routine):
            problems.append(definition.place("cwd").warning(elsewhere))
        if switch := ctx.enabled_switch(routine.name):
            if changed := describe_drift(switch, routine):
                problems.append(definition.place("frequency").warning(changed))
            if more := describe_excess(switch, routine):
                problems.append(definition.place().warning(more))
    return list(dict.fromkeys(problems))  # a base's problem shows once, however many extend it


def chain_fault_when_armed(ctx: Context, routine: Routine) -> str | None:
    """What is armed counts as well as what is written, since files change after `enable`."""
    if not routine.triggers.after:
        return None
    chains = _chains(ctx.library)
    for switch in ctx.store.switches.following(ctx.project.id):
        chains[switch.routine] = (*chains.get(switch.routine, ()), *switch.armed.after)
    return chain_fault(routine.name, chains | {routine.name: routine.triggers.after})


def _chains(library: Library) -> dict[str, tuple[After, ...]]:
    definitions = map(library.require, library.disk.names())
    return {d.name: d.routine.triggers.after if d.routine else () for d in definitions}
