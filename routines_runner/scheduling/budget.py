"""Hold every run to `daily_budget`, before it starts and while it runs."""

from datetime import datetime
from functools import cached_property

from msgspec import Struct

from routines_runner.engines.prices import describe_unpriced, priced, uncounted_model
from routines_runner.errors import StoreError
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.plan import Allowance, RunPlan, Usage
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Cost
from routines_runner.run.meter import AllowanceMeter, about_renewal, out_of_budget
from routines_runner.settings import Settings, reload_settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import clock
from routines_runner.system.text import dollars


class Budget(Struct, frozen=True):
    """One `daily_budget`, as it stands today."""

    limit: float
    spent: Cost
    renews_at: datetime
    is_for_all: bool = False  # it is the one in config.toml

    @property
    def left(self) -> float:
        return self.limit - (self.spent.usd or 0)

    @property
    def is_spent(self) -> bool:
        return self.left <= 0

    def describe_spent(self) -> str:
        spender = "All routines have" if self.is_for_all else "It has"
        file = "config.toml" if self.is_for_all else "its file"
        return (
            f"{spender} spent {self.spent} today; `daily_budget` in {file} is "
            f"{dollars(self.limit)}. {about_renewal(self.renews_at)}"
        )


class Budgets:
    """The daily budgets of one project's routines. The books are read once, and only if need be."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def of(self, routine: Routine) -> tuple[Budget, ...]:
        """Return those that apply to the routine, its own first."""
        budgets = []
        if routine.daily_budget:
            spent = self._spent_by_routine.get(routine.name, Cost(0))
            budgets.append(Budget(routine.daily_budget, spent, self._midnight))
        if routine.is_agent and self._for_all:
            budgets.append(self._for_all)
        return tuple(budgets)

    @cached_property
    def _midnight(self) -> datetime:
        return clock.end_of_day(self._ctx.now)

    @cached_property
    def _spent_by_routine(self) -> dict[str, Cost]:
        return self._ctx.store.spending.by_routine(self._ctx.now, self._ctx.project.id)

    @cached_property
    def _for_all(self) -> Budget | None:
        return budget_for_all(self._ctx.store, self._ctx.settings, self._ctx.now)


def budget_for_all(store: Store, settings: Settings, now: datetime) -> Budget | None:
    """Return the one in config.toml, if it has one."""
    if not settings.daily_budget:
        return None
    spent = store.spending.on_day_of(now)
    return Budget(settings.daily_budget, spent, clock.end_of_day(now), is_for_all=True)


def allowance_for(ctx: Context, routine: Routine) -> Allowance | None:
    """Return what a run may spend if no other spends anything, or None if no budget applies."""
    budgets = Budgets(ctx).of(routine)
    if not budgets:
        return None
    return Allowance(
        today=min(budget.left for budget in budgets),
        midnight=budgets[0].renews_at,
        tomorrow=min(budget.limit for budget in budgets),
    )


class BookingMeter:
    """Books an attempt's cost as it grows, where every other run sees it."""

    def __init__(self, store: Store, plan: RunPlan) -> None:
        self._store = store
        self._plan = plan
        self._settings = plan.settings
        self._booked = Usage()
        self._without_books = AllowanceMeter(plan.allowance)

    def report(self, usage: Usage, now: datetime) -> Outcome | None:
        self._settings = reload_settings(self._settings)  # a budget that is set now holds at once
        if not (self._plan.routine.daily_budget or self._settings.daily_budget):
            return None  # it is booked when it ends, which saves loading the prices
        if (model := uncounted_model(usage)) is not None:
            return failed(Reason.UNPRICED, describe_unpriced(model))
        on_its_own = self._without_books.report(usage, now)
        try:
            return self._book(usage, now)
        except StoreError:
            return on_its_own

    def _book(self, usage: Usage, now: datetime) -> Outcome | None:
        if usage != self._booked:
            self._store.spending.book(self._plan.run, now, priced(usage))
            self._booked = usage
        ctx = Context.of(self._store, self._plan.project, self._settings, now)
        for budget in Budgets(ctx).of(self._plan.routine):
            if budget.is_spent:
                return out_of_budget(budget.describe_spent())
        return None
