"""How an attempt reports what it spends, and learns that `daily_budget` has run out."""

from datetime import datetime, timedelta
from typing import Protocol

from routines_runner.engines.prices import priced
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.plan import Allowance, Usage
from routines_runner.system import clock
from routines_runner.system.text import dollars


class Meter(Protocol):
    def report(self, usage: Usage, now: datetime) -> Outcome | None:
        """Take all that the attempt has used so far. Return its outcome if it must spend no more.

        It is called often, also with nothing new, since other runs spend from the same budget.
        """


class AllowanceMeter:
    """Holds an attempt to what was left at its start, for when the books are out of reach."""

    def __init__(self, allowance: Allowance | None) -> None:
        self._allowance = allowance
        self._spent_before_midnight = 0.0

    def report(self, usage: Usage, now: datetime) -> Outcome | None:
        if self._allowance is None:
            return None
        spent = priced(usage).cost_usd or 0
        if now < self._allowance.midnight:
            self._spent_before_midnight = spent
            left = self._allowance.today
            renews_at = self._allowance.midnight
        else:
            spent -= self._spent_before_midnight
            left = self._allowance.tomorrow
            renews_at = self._allowance.midnight + timedelta(days=1)
        if spent < left:
            return None
        return out_of_budget(
            f"It has spent the {dollars(left)} that was left of `daily_budget` today. "
            f"{about_renewal(renews_at)}"
        )


def about_renewal(renews_at: datetime) -> str:
    """Say what to do about a spent budget. The machine's midnight may not be the reader's."""
    return f"Raise that, or wait until {clock.stamp_to_keep(renews_at)}."


def out_of_budget(cause: str) -> Outcome:
    return failed(Reason.BUDGET, f"Stopped before it was done. {cause}")
