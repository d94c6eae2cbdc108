"""The books: what each attempt has cost, in which session, and on which days."""

from datetime import datetime

from routines_runner.models.plan import Usage
from routines_runner.models.runs import Cost, Run
from routines_runner.store.table import Queries
from routines_runner.system import clock

_OF_ATTEMPT = "run = ? AND attempt = ?"


class Spending(Queries):
    """An attempt has a row for each day on which it spent something."""

    def book(self, run: Run, at: datetime, usage: Usage) -> None:
        """Record what the run's current attempt has cost so far. Safe to repeat.

        Today gets what earlier days do not have yet. A total can also fall, when the CLI's own
        figure replaces an estimate, and then the latest days give back the difference.
        """
        if usage.cost_usd is None:
            return
        with self.database.transaction(synced=False):
            sql = f"SELECT at, cost_usd FROM spending WHERE {_OF_ATTEMPT} AND at < ? ORDER BY at"
            earlier = list(self.database.rows(sql, run.id, run.attempts, clock.start_of_day(at)))
            self.database.execute(f"DELETE FROM spending WHERE {_OF_ATTEMPT}", run.id, run.attempts)
            rest = usage.cost_usd
            for then, booked in earlier:
                amount = min(booked, rest)
                self._add(run, then, amount, usage)
                rest -= amount
            self._add(run, at.timestamp(), rest, usage)

    def on_day_of(self, moment: datetime) -> Cost:
        """Return that day's spending in all."""
        return self.between(clock.start_of_day(moment), clock.end_of_day(moment))

    def by_routine(self, moment: datetime, project: str) -> dict[str, Cost]:
        """Return that day's spending of each of the project's routines that has any."""
        sql = """
            SELECT routine, total(cost_usd), max(estimated) FROM spending
            WHERE at >= ? AND at < ? AND project = ? GROUP BY routine
        """
        start = clock.start_of_day(moment)
        end = clock.end_of_day(moment)
        rows = self.database.rows(sql, start, end, project)
        return {routine: Cost(usd, bool(estimated)) for routine, usd, estimated in rows}

    def between(self, start: datetime, end: datetime, project: str | None = None) -> Cost:
        """Return the spending in that time, of one project or of all.

        A clock that was ahead leaves rows after any end.
        """
        sql = """
            SELECT total(cost_usd), max(estimated) FROM spending
            WHERE at >= ? AND at < ? AND project = ifnull(?, project)
        """
        [(usd, estimated)] = self.database.rows(sql, start, end, project)
        return Cost(usd, bool(estimated))

    def of_session(self, session_id: str) -> float:
        """Return what the CLI has reported for the session, and will count again in its total."""
        sql = "SELECT total(cost_usd) FROM spending WHERE session = ? AND NOT estimated"
        return float(self.database.value(sql, session_id))

    def remove_before(self, moment: datetime) -> None:
        self.database.execute("DELETE FROM spending WHERE at < ?", moment)

    def _add(self, run: Run, at: float, amount: float, usage: Usage) -> None:
        if amount <= 0:
            return
        sql = """
            INSERT INTO spending (project, routine, run, attempt, session, at, cost_usd, estimated)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
        """
        attempt = run.project, run.routine, run.id, run.attempts
        self.database.execute(sql, *attempt, usage.session_id, at, amount, usage.estimated)
