"""Move what the state file, the logs and the sandbox keep under a routine's name."""

from collections.abc import Iterable

from msgspec.structs import replace

from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, command
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Triggers
from routines_runner.scheduling import belongings
from routines_runner.store.context import Context


def require_idle(ctx: Context, *names: str) -> None:
    """Raise if one of the routines is running, as its attempt would settle under the old name."""
    for run in ctx.store.runs.running():
        if run.project == ctx.project.id and run.routine in names:
            fix = f"wait for it, or run {command('cancel', run.id)}"
            raise UsageError(f"run {run.id} of {run.routine} is running; {fix}")


def move_state(ctx: Context, old: str, new: str, proposals: Iterable[Proposal]) -> None:
    """Call it in a transaction. If that is lost, calling it again finds the files moved."""
    belongings.rename_routine(ctx.store, ctx.project, old, new)
    for proposal in proposals:
        ctx.store.proposals.put(proposal)


def follow_new_name(ctx: Context, before: Context, old: str, new: str) -> None:
    """Have the switches wait for the new name, and not take the rename for an edit."""
    for switch in ctx.store.switches.of_project(ctx.project.id):
        grant = switch.allowed
        edit = switch.allowed.agent_edit
        same = {_digest(before, switch.routine): _digest(ctx, switch.routine)}
        same = {then: now for then, now in same.items() if then and now}
        if edit:
            edit = replace(edit, routine=new if edit.routine == old else edit.routine)
        grant = replace(
            grant,
            digest=same.get(grant.digest, grant.digest),
            pin=grant.pin and same.get(grant.pin, grant.pin),
            agent_edit=edit,
        )
        armed, declared = (_following(t, old, new) for t in (switch.armed, switch.declared))
        if (updated := replace(switch, armed=armed, declared=declared, allowed=grant)) != switch:
            ctx.store.switches.put(updated)


def read_switched_files(ctx: Context) -> None:
    """Read the files before the rename, so that `follow_new_name` can compare with them."""
    for switch in ctx.store.switches.of_project(ctx.project.id):
        _digest(ctx, switch.routine)


def _digest(ctx: Context, name: str) -> str:
    definition = ctx.library.automatic(name)
    return definition.routine.digest if definition and definition.routine else ""


def _following(triggers: Triggers, old: str, new: str) -> Triggers:
    after = (
        replace(a, routine=new) if folded(a.routine) == folded(old) else a for a in triggers.after
    )
    return replace(triggers, after=tuple(after))
