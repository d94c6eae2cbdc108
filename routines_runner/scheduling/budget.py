"""Hold every run to `daily_budget`, before it starts and while it runs."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from routines_runner.engines.prices import priced
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import Allowance, RunPlan, Usage
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Cost
from routines_runner.run.meter import AllowanceMeter, out_of_budget
from routines_runner.settings import reload_settings
from routines_runner.store.context import Context
from routines_runner.store.database import StoreError
from routines_runner.store.state import Store
from routines_runner.system import clock
from routines_runner.system.text import dollars


class _Budget(Struct, frozen=True):
    limit: float
    spent: Cost
    spender: str
    file: str

    @property
    def left(self) -> float:
        return self.limit - (self.spent.usd or 0)


def why_spent(ctx: Context, routine: Routine) -> str | None:
    """Say which of the routine's daily budgets has run out, if one has."""
    for budget in _budgets(ctx, routine):
        if budget.left <= 0:
            return (
                f"{budget.spender} spent {budget.spent} today; `daily_budget` in {budget.file} is "
                f"{dollars(budget.limit)}. Raise that, or wait for midnight."
            )
    return None


def allowance_for(ctx: Context, routine: Routine) -> Allowance | None:
    budgets = list(_budgets(ctx, routine))
    if not budgets:
        return None
    return Allowance(
        today=min(budget.left for budget in budgets),
        midnight=clock.end_of_day(ctx.now),
        tomorrow=min(budget.limit for budget in budgets),
    )


def _budgets(ctx: Context, routine: Routine) -> Iterator[_Budget]:
    if routine.daily_budget:
        spent = ctx.store.spending.on_day_of(ctx.now, (ctx.project.id, routine.name))
        yield _Budget(routine.daily_budget, spent, "It has", "its file")
    if ctx.settings.daily_budget and routine.is_agent:
        spent = ctx.store.spending.on_day_of(ctx.now)
        yield _Budget(ctx.settings.daily_budget, spent, "All routines have", "config.toml")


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
        cause = why_spent(ctx, self._plan.routine)
        return out_of_budget(cause) if cause else None
