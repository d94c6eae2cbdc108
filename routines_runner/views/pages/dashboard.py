"""All projects' routines at a glance."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from msgspec import Struct

from routines_runner.definition.sources import folded
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Cost, Run
from routines_runner.repo.project import absence
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.scheduling.overview import Overview, Overviews
from routines_runner.store.activity import Dot
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from routines_runner.views.attention import Need, need_of, urgency
from routines_runner.views.notices import PAUSE
from routines_runner.views.report import Action
from routines_runner.views.switches import growth, has_nothing_to_enable

COST_PERIOD = timedelta(days=30)
PAGE_SIZE = 25
_STRIP = 14

Thing = TypeVar("Thing")
MoreNames = Callable[[Context], Iterable[str]]


class Page(Struct, Generic[Thing], frozen=True):
    things: Sequence[Thing]
    number: int
    total: int

    @property
    def last(self) -> int:
        return max(-(-self.total // PAGE_SIZE), 1)


class Row(Struct, frozen=True):
    ctx: Context
    overview: Overview

    @property
    def runnable(self) -> Routine | None:
        """The copy that a manual run follows, if it is valid."""
        definition = self.ctx.library.on_disk(self.overview.name)
        return definition.routine if definition else None

    @property
    def need(self) -> Need | None:
        return need_of(self.overview)

    @property
    def growth(self) -> list[str]:
        """What switching it on would newly allow."""
        definition = self.ctx.library.automatic(self.overview.name)
        if definition is None or definition.routine is None:
            return []
        return growth(self.overview.switch, definition.routine)

    @property
    def is_on_demand(self) -> bool:
        routine = self.overview.routine
        return bool(routine and has_nothing_to_enable(self.ctx, routine))

    @property
    def is_spent(self) -> bool:
        """Whether `enable` has nothing left to give it, as it has after `max_runs`."""
        switch = self.overview.switch
        lifespan = self.overview.lifespan
        now = self.ctx.now
        if lifespan.max_runs or lifespan.last_day:
            return not lifespan.includes(now)
        return bool(switch and switch.is_spent(now))

    @property
    def is_generated(self) -> bool:
        """Whether it is a reminder or a loop, whose name says little."""
        return bool(self.ctx.library.generated.routine_files(self.overview.name))

    @property
    def strip(self) -> list[Dot]:
        return self.ctx.store.activity.latest(self.ctx.project.id, self.overview.name, _STRIP)

    @property
    def cost(self) -> Cost:
        ctx = self.ctx
        name = self.overview.name
        return ctx.store.activity.cost_since(ctx.project.id, name, ctx.now - COST_PERIOD)


class Trouble(Struct, frozen=True):
    subject: str
    message: str  # it names no command for the remedy, which is a button
    remedy: Action | None = None


def page_of(things: Sequence[Thing], number: int) -> Page[Thing]:
    """Return one page. A number past the end gives the last."""
    number = min(max(number, 1), Page((), 1, len(things)).last)
    return Page(things[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, len(things))


def routines_page(
    projects: Sequence[Context], number: int, search: str = "", also: MoreNames = lambda _: ()
) -> Page[Row]:
    """Return one page of the routines whose names have `search` in them."""
    rows = [
        Row(ctx, overview)
        for ctx in projects
        for overview in Overviews(ctx).all(also(ctx))
        if folded(search) in folded(overview.name)
    ]
    return page_of(sorted(rows, key=_place), number)


def _place(row: Row) -> tuple[int, float, bool, str]:
    """Sort first those that need a person, then the next to run, then others that are on."""
    overview = row.overview
    soonest = overview.next_run.timestamp() if overview.next_run else float("inf")
    return urgency(overview), soonest, not overview.enabled, folded(overview.name)


def history_page(ctx: Context, name: str, number: int) -> Page[Run]:
    activity = ctx.store.activity
    project = ctx.project.id
    page = page_of(range(activity.count(project, name)), number)
    runs = ctx.store.runs.by_start(project, name, PAGE_SIZE, (page.number - 1) * PAGE_SIZE)
    return Page(runs, page.number, page.total)


def troubles(store: Store, now: datetime) -> Iterator[Trouble]:
    """Yield what keeps routines from running, whichever project they are in."""
    if store.needs_daemon() and not daemon_ipc.daemon_runs():
        message = "The daemon is not running, so nothing starts by itself."
        yield Trouble("the daemon", message, Action.START_DAEMON)
    if store.key_values.get(StateKey.PAUSED, bool):
        yield Trouble(PAUSE, "Automatic runs are paused.", Action.RESUME)
    elif pause := describe_pause(store):
        yield Trouble(PAUSE, pause)
    for hold in store.holds.active(now).values():
        yield Trouble(hold.subject, hold.situation, Action.LIFT_HOLD)
    for project in store.projects.all():
        if gone := absence(project):
            yield Trouble(project.id, gone)


def revision(store: Store, now: datetime) -> str:
    """Return a cheap value that changes whenever a run, a switch, the inbox or a banner does."""
    banners = list(troubles(store, now))
    return repr((store.projects.revisions(), store.activity.outstanding(), banners))
