"""What needs a person now, in one line that every command shows."""

from datetime import timedelta

from routines_runner.definition.grants import excess
from routines_runner.models.outcomes import Reason
from routines_runner.models.project import Project
from routines_runner.models.switch import OffReason, Switch
from routines_runner.repo.project import absence
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc

PAUSE = "the pause"


_PATIENCE = timedelta(seconds=60)
_NAMED = 3


def overdue(ctx: Context) -> list[Switch]:
    """In all projects. Without a daemon, there is no point in being patient."""
    return ctx.store.switches.due(ctx.now - _PATIENCE if daemon_ipc.daemon_runs() else ctx.now)


def notice(ctx: Context) -> str | None:
    """It covers all projects, since nobody may look into the others for weeks."""
    store, parts = ctx.store, []
    for names, state in (
        ([switch.routine for switch in overdue(ctx)], "overdue"),
        ([switch.routine for switch in store.switches.self_disabled()], "off after failing"),
        ([switch.routine for switch in store.switches.runaway()], "held for firing too often"),
        (_changed(ctx), "changed since `enable`"),
        (list(store.holds.active(ctx.now)), "held"),
    ):
        if names:
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            parts.append(f"{', '.join(names[:_NAMED])}{more}: {state}")
    if describe_pause(store):
        parts.append("automatic runs: paused")
    trouble = f"{'; '.join(parts)}. `routines doctor` says what to do." if parts else None
    return " ".join(filter(None, [describe_move(ctx), trouble])) or None


def _changed(ctx: Context) -> list[str]:
    """This project's files are read. The others show once a run of theirs has been skipped."""
    here = _beyond_their_grants(ctx)
    return here + ctx.store.switches.last_skipped_as(Reason.CHANGED, other_than=ctx.project.id)


def _beyond_their_grants(ctx: Context) -> list[str]:
    return [
        name
        for name, grant in ctx.store.switches.grants(ctx.project.id).items()
        if (definition := ctx.library.automatic(name))
        and definition.routine
        and excess(grant, definition.routine)
    ]


def describe_move(ctx: Context) -> str | None:
    if former := former_places(ctx):
        return (
            f"If this repository has moved here from {former[0].top}, `routines enable --moved` "
            "brings its history and switches its routines on again."
        )
    if ctx.store.switches.any_off_as(ctx.project.id, OffReason.MOVED):
        return (
            "This repository has moved; `routines enable --moved` switches its routines on again."
        )
    return None


def former_places(ctx: Context) -> list[Project]:
    """The stored projects, in any folder of this repository, that are no longer where they were."""
    return [other for other in ctx.store.projects.with_same_token(ctx.project) if absence(other)]
