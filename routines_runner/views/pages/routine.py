"""One routine as its page shows it."""

from msgspec import Struct

from routines_runner.models.records import Proposal
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, without_advice
from routines_runner.proposals.branch import pending_proposals
from routines_runner.store.context import Context
from routines_runner.views import descriptions, stats, status, switches
from routines_runner.views.addresses import url_of
from routines_runner.views.pages import dashboard, editor
from routines_runner.views.why import Why, why

_CHARTED_RUNS = 40
# A banner or the page's heading has said all of these.
_SAID_ABOVE = (Action.LIFT_HOLD, Action.RESUME, Action.START_DAEMON, Action.TRIGGER)


class RoutinePage(Struct, frozen=True):
    row: dashboard.Row
    routine: Routine | None  # the copy that automatic runs follow, which its buttons switch on
    origin: str | None
    seen: str | None  # that copy's version
    growth: list[str]
    powers: list[str]
    limits: str | None
    why: Why
    proposals: list[Proposal]  # those that are pending
    has_file: bool
    links_outside: bool
    fire_url: str | None
    charted: list[Run]
    edited_before: list[int]
    history: dashboard.Page[Run]


def routine_page(ctx: Context, name: str, history_page: int) -> RoutinePage:
    overview = status.show(ctx, name)
    offered = None if overview.enabled else switches.offered(ctx, name)
    routine = overview.routine
    if offered and offered.routine:
        routine = offered.routine
    token = ctx.store.tokens.of_routine(ctx.project.id, name)
    charted = _charted(ctx, name)
    return RoutinePage(
        row=dashboard.row_of(ctx, overview),
        routine=routine,
        origin=offered.origin if offered else None,
        seen=switches.version_of(routine) if routine else None,
        growth=switches.growth(overview.switch, routine) if routine else [],
        powers=list(descriptions.powers(ctx.project, routine)) if routine else [],
        limits=descriptions.spending_limits(routine) if routine else None,
        why=why(ctx, name, _beside_buttons),
        proposals=pending_proposals(ctx, name),
        has_file=editor.has_file(ctx.library, name),
        links_outside=editor.links_outside(ctx.library, name),
        fire_url=url_of(ctx, token) if token else None,
        charted=charted,
        edited_before=stats.edited_before(charted),
        history=dashboard.history_page(ctx, name, history_page),
    )


def _beside_buttons(step: Step) -> str:
    return "" if step.action in _SAID_ABOVE else without_advice(step)


def _charted(ctx: Context, name: str) -> list[Run]:
    """Return the latest runs that took any time, oldest first."""
    recent = ctx.store.runs.by_start(ctx.project.id, name, 5 * _CHARTED_RUNS)
    timed = [run for run in recent if run.duration is not None]
    return timed[:_CHARTED_RUNS][::-1]
