"""Move what the state file, the logs and the sandbox keep under a routine's name."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, command
from routines_runner.models.records import Proposal
from routines_runner.models.routine import Triggers
from routines_runner.run import log
from routines_runner.sandbox import cache
from routines_runner.store.context import Context
from routines_runner.store.tables import Mark, RoutineKey


def require_idle(ctx: Context, *names: str) -> None:
    """Raise if one of the routines is running, as its attempt would settle under the old name."""
    for run in ctx.store.runs.running():
        if run.project == ctx.project.id and run.routine in names:
            fix = f"wait for it, or run {command('cancel', run.id)}"
            raise UsageError(f"run {run.id} of {run.routine} is running; {fix}")


def move_state(ctx: Context, old: str, new: str, proposals: Iterable[Proposal]) -> None:
    """Call it in a transaction. If that is lost, calling it again finds the files moved."""
    _move_logs(ctx, old, new)
    cache.rename(ctx.project, old, new)
    ctx.store.marks.set(Mark.TEAM, None, RoutineKey(ctx.project.id, old))  # of the old record
    ctx.store.projects.rename_routine(ctx.project, old, new)
    for proposal in proposals:
        ctx.store.proposals.put(proposal)


def follow_new_name(ctx: Context, before: Context, old: str, new: str) -> None:
    """Have the switches wait for the new name, and not take the rename for an edit."""
    for switch in ctx.store.switches.of_project(ctx.project.id):
        grant, edit = switch.allowed, switch.allowed.agent_edit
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
    """A library keeps what it has read, so `follow_new_name` can compare with this."""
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


def _move_logs(ctx: Context, old: str, new: str) -> None:
    runs, logs = ctx.store.runs, ctx.project.logs
    logged = runs.logged_in(ctx.project.id)
    taken = {run.log for run in logged}
    for run in logged:
        if run.routine == old and run.log and Path(run.log).parent == logs / old:
            path = str(logs / new / Path(run.log).name)
            if path not in taken:  # by a run of the new name, in the same second
                log.move(run.log, path)
                runs.update(run, log=path)
    with suppress(OSError):  # it holds a file of the user's
        (logs / old).rmdir()
