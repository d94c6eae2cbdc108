"""Say what to do about a routine whose file is gone, which is often a `git mv`."""

from routines_runner.definition.grants import grant_for, with_defaults
from routines_runner.errors import command
from routines_runner.models.routine import Routine
from routines_runner.store.context import Context


def how_to_bring_back(ctx: Context, name: str) -> str:
    fixes = [f"if you renamed it, run {command('rename', name, _new_name(ctx, name) or 'NEW')}"]
    if ctx.enabled_switch(name):
        fixes.append(f"or else restore it, or run {command('disable', name)}")
    return "; ".join(fixes)


def _new_name(ctx: Context, name: str) -> str | None:
    """The one unused routine that says the same, or else fires and may do the same."""
    switch, last = ctx.switch(name), ctx.store.runs.last_completed(ctx.project.id, name)
    digests = {switch and switch.allowed.digest, last and last.digest}
    unused = _without_a_switch(ctx)
    alike = [routine for routine in unused if routine.digest in digests]
    if switch and not alike:
        terms = switch.declared, with_defaults(switch.allowed)
        alike = [r for r in unused if (r.triggers, with_defaults(grant_for(r))) == terms]
    return alike[0].name if len(alike) == 1 else None


def _without_a_switch(ctx: Context) -> list[Routine]:
    switched = {switch.routine for switch in ctx.store.switches.of_project(ctx.project.id)}
    names = (name for name in ctx.library.written_names() if name not in switched)
    return [d.routine for d in map(ctx.library.require, names) if d.routine]
