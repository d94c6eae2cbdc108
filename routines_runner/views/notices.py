"""What needs a person now, in one line that every command shows."""

from datetime import timedelta

from routines_runner.definition.grants import excess
from routines_runner.models.grant import Grant
from routines_runner.models.outcomes import Reason
from routines_runner.models.project import Project
from routines_runner.models.switch import OffReason, Switch
from routines_runner.repo.project import absence
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.registry import changed_as_last_read
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc

PAUSE = "the pause"


_PATIENCE = timedelta(seconds=60)
_NAMED = 3


def overdue(ctx: Context) -> list[Switch]:
    """Return the overdue switches of all projects. A running daemon gets a minute's grace."""
    return ctx.store.switches.due(ctx.now - _PATIENCE if daemon_ipc.daemon_runs() else ctx.now)


def notice(ctx: Context) -> str | None:
    """Say what needs a person in any project, since nobody may look into one for weeks."""
    store = ctx.store
    names_by_state = {
        "overdue": [switch.routine for switch in overdue(ctx)],
        "off after failing": [switch.routine for switch in store.switches.self_disabled()],
        "held for firing too often": [switch.routine for switch in store.switches.runaway()],
        "changed since `enable`": _changed(ctx),
        "held": list(store.holds.active(ctx.now)),
    }
    troubles = [f"{_a_few(names)}: {state}" for state, names in names_by_state.items() if names]
    sentences = []
    if pause := describe_pause(store):
        sentences.append(pause)
    if move := describe_move(ctx):
        sentences.append(move)
    if troubles:
        sentences.append(f"{'; '.join(troubles)}. `routines doctor` says what to do.")
    return " ".join(sentences) or None


def _a_few(names: list[str]) -> str:
    listed = ", ".join(names[:_NAMED])
    if len(names) > _NAMED:
        return f"{listed} and {len(names) - _NAMED} more"
    return listed


def _changed(ctx: Context) -> list[str]:
    """Name the changed routines. Another project's show once a run of theirs was skipped."""
    here = _beyond_their_grants(ctx)
    return here + ctx.store.switches.last_skipped_as(Reason.CHANGED, other_than=ctx.project.id)


def _beyond_their_grants(ctx: Context) -> list[str]:
    grants = ctx.store.switches.grants(ctx.project.id)
    names = changed_as_last_read(ctx.store, ctx.project)
    if names is None:
        names = list(grants)
    return [name for name in names if name in grants and _asks_for_more(ctx, name, grants[name])]


def _asks_for_more(ctx: Context, name: str, grant: Grant) -> bool:
    routine = ctx.library.automatic_routine(name)
    return bool(routine and excess(grant, routine))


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
    """Return the stored projects of this repository that are no longer where they were."""
    return [other for other in ctx.store.projects.with_same_token(ctx.project) if absence(other)]
