"""Try what is owed: for the daemon all that is due, and for a person all of one routine's."""

from collections.abc import Sequence
from datetime import datetime

from routines_runner.debts import sending, terms
from routines_runner.errors import RoutinesError, StoreError
from routines_runner.models.plan import RunPlan
from routines_runner.models.records import Debt, DeliveryTerms, Proposal
from routines_runner.models.routine import Routine
from routines_runner.proposals import debts
from routines_runner.proposals.news import News
from routines_runner.proposals.paying import pay
from routines_runner.repo.project import absence
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.team import team_of_routine


def is_anything_owed(store: Store) -> bool:
    return store.messages.any_undelivered() or store.debts.any()


def pay_due(store: Store, settings: Settings, now: datetime) -> None:
    """Try every message, push, pull request and withdrawal whose time has come."""
    sending.send_due(store, settings, now)
    due: dict[tuple[str, str], list[Debt]] = {}
    for debt in store.debts.oldest_first():
        if debt.backoff.is_due(now):
            due.setdefault((debt.project, debt.routine), []).append(debt)
    for (project, _), owed in due.items():
        ctx = Context.by_id(store, project, settings, now)
        if ctx and not absence(ctx.project):
            _pay(ctx, owed)
            sending.send_due(store, settings, now)  # which need not wait for other slow remotes


def pay_now(ctx: Context, name: str) -> list[str]:
    """Try all that a routine owes, due or not. Return warnings about its remote."""
    problems = _pay(ctx, ctx.store.debts.of_routine(ctx.project.id, name))
    sending.send_of_routine(ctx, name, ctx.now)
    return [f"Warning: {problem}." for problem in problems]


def pay_after(ctx: Context, plan: RunPlan) -> None:
    """Send a run's messages. A person's run also tries what else its routine owes."""
    run = plan.run
    if run.caller:
        owed = ctx.store.debts.of_routine(run.project, run.routine)
        untried = [debt for debt in owed if not debt.backoff.was_tried_since(run.due_at)]
        _pay(ctx, untried, plan.routine)
        sending.send_of_routine(ctx, run.routine, run.due_at)
    sending.send_due(ctx.store, ctx.settings, ctx.now)


def _pay(ctx: Context, owed: Sequence[Debt], allowed: Routine | None = None) -> list[str]:
    """Try some of one routine's debts, and return what there is to say of that."""
    owed = [debt for debt in owed if not debts.is_left_to_a_run(ctx, debt)]
    if not owed:
        return []
    payer = _Payer(ctx, allowed)
    problems = []
    for debt in owed:
        try:
            with debts.one_try(ctx, debt):
                problems += payer.pay(debt)
        except StoreError:
            raise
        except RoutinesError as error:
            problems.append(str(error))
    if payer.has_paid:
        team_of_routine(ctx, owed[0].routine).sync(ctx)
    return problems


class _Payer:
    """Pays one routine's debts, and hears its team and its remote only once for all of them."""

    def __init__(self, ctx: Context, allowed: Routine | None) -> None:
        self.has_paid = False
        self._ctx = ctx
        self._allowed = allowed
        self._news: News | None = None
        self._is_team_heard: bool | None = None

    def pay(self, debt: Debt) -> list[str]:
        self._hear_the_team(debt.routine)
        record = debts.subject_of(self._ctx, debt)
        if record is None:
            self._ctx.store.debts.remove(debt)
            return []
        ctx, its_terms = self._terms_for(record)
        self._news = self._news or News(ctx)
        remarks = pay(ctx, debt, its_terms, self._news)
        self.has_paid = True
        debts.add_warnings(ctx, record.run, remarks)
        return remarks

    def _terms_for(self, record: Proposal) -> tuple[Context, DeliveryTerms | None]:
        if self._allowed:
            return terms.as_for(self._ctx, self._allowed)
        return terms.present_terms(self._ctx, record)

    def _hear_the_team(self, name: str) -> None:
        """Sync with the team once, and raise if it cannot be reached.

        A teammate may have given a verdict, or added to the proposal, since the debt arose.
        """
        if self._is_team_heard is None:
            warnings = team_of_routine(self._ctx, name).sync(self._ctx)
            self._is_team_heard = not warnings
        if not self._is_team_heard:
            raise RoutinesError("the team was not reached")
