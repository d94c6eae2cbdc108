"""All projects' routines at a glance."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.sources import folded
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Cost, Run
from routines_runner.models.steps import Step
from routines_runner.scheduling.overview import Consent, Overview, Overviews
from routines_runner.store.activity import Dot
from routines_runner.store.context import Context
from routines_runner.views.attention import Need, need_of, urgency
from routines_runner.views.pages.standing import Health, Standing, Standings
from routines_runner.views.runs import about_waiting
from routines_runner.views.status import has_a_broken_base
from routines_runner.views.switches import growth, has_nothing_to_enable, last_options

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
    standing: Standing

    @property
    def triggers(self) -> Triggers | None:
        """Those that are armed, or else those that its switch would arm."""
        overview = self.overview
        if overview.switch and overview.triggers and self.has_another_cadence:
            return replace(overview.triggers, cadence=overview.switch.armed.cadence)
        return overview.triggers

    @property
    def has_another_cadence(self) -> bool:
        """Whether it has, or would get again, the `--frequency` that it was last enabled with."""
        overview = self.overview
        if overview.switch and overview.enabled:
            return overview.switch.frequency is not None
        return bool(overview.routine and last_options(self.ctx, overview.routine).frequency)

    @property
    def has_a_switch(self) -> bool:
        """Whether it is on, or there is something to switch on."""
        if self.overview.enabled:
            return True
        return self.overview.routine is not None and not (self.is_on_demand or self.is_spent)

    @property
    def runnable(self) -> Routine | None:
        """The copy that a manual run follows, if it is valid."""
        return self.ctx.library.routine_on_disk(self.overview.name)

    @property
    def need(self) -> Need | None:
        return need_of(self.overview)

    @property
    def has_a_broken_base(self) -> bool:
        return has_a_broken_base(self.ctx, self.overview)

    @property
    def awaits_a_review(self) -> bool:
        """Whether its runs are skipped until a person has reviewed a proposal."""
        return self.overview.next_run_needs is Consent.REVIEW

    @property
    def stuck(self) -> Step | None:
        """What is to be said of a draft or an action of it that has failed."""
        waiting = self.standing.waiting
        return about_waiting(waiting) if waiting and waiting.error else None

    @property
    def growth(self) -> list[str]:
        """What switching it on would newly allow."""
        routine = self.ctx.library.automatic_routine(self.overview.name)
        if routine is None:
            return []
        return growth(self.overview.switch, routine)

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


class Deleted(Struct, frozen=True):
    project: Project
    name: str


class Listing(Struct, frozen=True):
    page: Page[Row]
    totals: dict[Health, int]  # whichever health is asked for; the worst first


def page_of(things: Sequence[Thing], number: int) -> Page[Thing]:
    """Return one page. A number past the end gives the last."""
    number = min(max(number, 1), Page((), 1, len(things)).last)
    return Page(things[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, len(things))


def row_of(ctx: Context, overview: Overview) -> Row:
    return Row(ctx, overview, Standings(ctx).of(overview))


def rows_of(
    projects: Sequence[Context], search: str = "", also: MoreNames = lambda _: ()
) -> list[Row]:
    """Return the routines whose names have `search` in them, in the order of a list."""
    rows = []
    for ctx in projects:
        standings = Standings(ctx)
        for overview in Overviews(ctx).all(also(ctx)):
            if folded(search) in folded(overview.name):
                rows.append(Row(ctx, overview, standings.of(overview)))
    return sorted(rows, key=_place)


def listing(rows: Sequence[Row], number: int, health: str = "") -> Listing:
    """Return one page of the rows, or of those with that health."""
    counts = Counter(row.standing.health for row in rows)
    wanted = [row for row in rows if health in ("", row.standing.health)]
    totals = {each: counts[each] for each in Health if counts[each]}
    return Listing(page_of(wanted, number), totals)


def deleted(projects: Sequence[Context], rows: Sequence[Row], search: str) -> list[Deleted]:
    """Return the routines that have a history, but neither a file nor a row."""
    listed = {(row.ctx.project.id, row.overview.name) for row in rows}
    return [
        Deleted(ctx.project, name)
        for ctx in projects
        for name in sorted(ctx.store.activity.routines(ctx.project.id), key=folded)
        if folded(search) in folded(name)
        and (ctx.project.id, name) not in listed
        and ctx.library.on_disk(name) is None
    ]


def _place(row: Row) -> tuple[bool, int, bool, float, bool, str]:
    """Sort what is broken or fails first, then what needs a person, then by next run; off last."""
    overview = row.overview
    standing = row.standing
    due = standing.next_run.at if standing.next_run else overview.next_run
    return (
        standing.health not in (Health.BROKEN, Health.FAILING),
        urgency(overview),
        standing.health is not Health.NEEDS_YOU,
        due.timestamp() if due else float("inf"),
        not overview.enabled,
        folded(overview.name),
    )


def history_page(ctx: Context, name: str, number: int) -> Page[Run]:
    activity = ctx.store.activity
    project = ctx.project.id
    page = page_of(range(activity.count(project, name)), number)
    runs = ctx.store.runs.by_start(project, name, PAGE_SIZE, (page.number - 1) * PAGE_SIZE)
    return Page(runs, page.number, page.total)
