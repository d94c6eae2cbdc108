"""Move what the state file, the logs and the sandbox keep under a routine's name."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from msgspec.structs import replace

from routines_runner.definition.loading import Definition
from routines_runner.definition.sharing import fixed_terms
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, command
from routines_runner.models.grant import Grant
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Routine, Triggers
from routines_runner.operations.renaming.files import NAMING_KEYS
from routines_runner.scheduling import belongings
from routines_runner.store.context import Context


def require_idle(ctx: Context, *names: str) -> None:
    """Raise if one of the routines is running, as its attempt would settle under the old name."""
    for run in ctx.store.runs.running():
        if run.project == ctx.project.id and run.routine in names:
            fix = f"wait for it, or run {command('cancel', run.id)}"
            raise UsageError(f"run {run.id} of {run.routine} is running; {fix}")


def move_state(ctx: Context, old: str, new: str, proposals: Iterable[Proposal]) -> None:
    """Give the routine's rows and files the new name.

    Call it in a transaction. If that is lost, calling it again finds the files moved.
    """
    belongings.rename_routine(ctx.store, ctx.project, old, new)
    for proposal in proposals:
        ctx.store.proposals.put(proposal)


def digests_at_stake(ctx: Context) -> dict[str, str]:
    """Return the digests that a rename may change: those of routines that name another."""
    digests = {}
    for switch in ctx.store.switches.of_project(ctx.project.id):
        definition = ctx.library.automatic(switch.routine)
        if definition and definition.routine and definition.places.keys() & NAMING_KEYS:
            digests[switch.routine] = definition.routine.digest
    return digests


def follow_new_name(ctx: Context, digests: Mapping[str, str], old: str, new: str) -> None:
    """Have the switches wait for the new name, and not take the rename for an edit.

    `digests` were those at stake before any file was rewritten.
    """
    for switch in ctx.store.switches.of_project(ctx.project.id):
        grant = switch.allowed
        if earlier := digests.get(switch.routine):
            grant = _with_present_digest(grant, earlier, ctx.library.automatic(switch.routine))
        if grant.agent_edit and grant.agent_edit.routine == old:
            grant = replace(grant, agent_edit=replace(grant.agent_edit, routine=new))
        updated = replace(
            switch,
            armed=_following(switch.armed, old, new),
            declared=_following(switch.declared, old, new),
            allowed=_starting(grant, old, new),
        )
        if updated != switch:
            ctx.store.switches.put(updated)


def follow_team_times(ctx: Context, name: str) -> None:
    """Move a shared routine to the times of its new name, from which its team derives the jitter.

    That is no change to its triggers, and so needs no new `enable`.
    """
    switch = ctx.switch(name)
    old = switch.declared.cadence.team_seed if switch else None
    if switch is None or old is None:
        return
    before = switch.armed.cadence
    cadence = replace(before, team_seed=name).started(ctx.now, name)
    next_due = switch.next_due
    if next_due:
        next_due = cadence.next_after(next_due - timedelta(seconds=before.offset + 1))
    grant = switch.allowed
    if routine := ctx.library.automatic_routine(name):
        grant = _with_present_terms(grant, old, routine)
    renamed = replace(
        switch,
        armed=replace(switch.armed, cadence=cadence),
        declared=_seeded(switch.declared, name),
        next_due=next_due,
        allowed=grant,
    )
    ctx.store.switches.put(renamed)


def _seeded(triggers: Triggers, name: str) -> Triggers:
    return replace(triggers, cadence=replace(triggers.cadence, team_seed=name))


def _with_present_terms(grant: Grant, old: str, routine: Routine) -> Grant:
    """Renew the terms that differ from what was granted only by the routine's name."""
    under_old_name = fixed_terms(replace(routine, triggers=_seeded(routine.triggers, old)))
    renewed = {
        term: present
        for term, present in fixed_terms(routine).items()
        if grant.terms.get(term) == under_old_name[term]
    }
    return replace(grant, terms=grant.terms | renewed)


def _with_present_digest(grant: Grant, earlier: str, definition: Definition | None) -> Grant:
    if definition is None or definition.routine is None:
        return grant
    if grant.digest == earlier:
        grant = replace(grant, digest=definition.routine.digest)
    if grant.pin == earlier:
        grant = replace(grant, pin=definition.routine.digest)
    return grant


def _following(triggers: Triggers, old: str, new: str) -> Triggers:
    """Return the triggers with the new name in `after`."""
    afters = []
    for after in triggers.after:
        is_renamed = folded(after.routine) == folded(old)
        afters.append(replace(after, routine=new) if is_renamed else after)
    return replace(triggers, after=tuple(afters))


def _starting(grant: Grant, old: str, new: str) -> Grant:
    """Return the grant with the new name in each action's `trigger`."""
    actions = grant.values.get("actions")
    if not isinstance(actions, dict):
        return grant
    renamed = {
        name: fields | {"trigger": new}
        for name, fields in actions.items()
        if folded(fields.get("trigger", "")) == folded(old)
    }
    return replace(grant, values=grant.values | {"actions": actions | renamed})
