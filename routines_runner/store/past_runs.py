"""The questions that trying a routine asks of the history."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, convert

from routines_runner.models.runs import Run
from routines_runner.store.run_rows import LAST_TO_START, REAL, REAL_RUNS_OF_ROUTINE, RunRows


class VersionTotals(Struct, frozen=True, array_like=True):
    version: str | None
    first_run_at: datetime
    last_run_at: datetime
    runs: int
    succeeded: int
    mean_duration_s: float | None
    cost_usd: float | None
    cost_estimated: bool


class PastRuns(RunRows):
    def replayable(self, project: str, routine: str) -> Iterator[Run]:
        """Yield the runs that can be replayed, newest first.

        One that failed before it had its work has nothing to give to a try.
        """
        ran = "status IN ('succeeded', 'failed') AND attempts AND thread ISNULL"
        had_work = "(digest ISNULL OR id IN (SELECT run FROM situations))"
        return self._each(
            f"{REAL_RUNS_OF_ROUTINE} AND {ran} AND {had_work} {LAST_TO_START}", project, routine
        )

    def unfinished_tries(self, project: str, routine: str) -> list[Run]:
        condition = f"project = ? AND routine = ? AND NOT {REAL} AND finished_at ISNULL"
        return self._where(condition, project, routine)

    def totals_by_version(self, project: str, routine: str, since: datetime) -> list[VersionTotals]:
        sql = f"""
            SELECT digest, min(at), max(at), count(*), sum(status = 'succeeded'),
                avg(max(finished_at - started_at, 0)), sum(cost_usd), max(cost_estimated)
            FROM runs WHERE {REAL_RUNS_OF_ROUTINE}
            AND finished_at >= ? AND status IN ('succeeded', 'failed')
            GROUP BY digest ORDER BY min(at)
        """
        rows = self.database.rows(sql, project, routine, since)
        return [convert(tuple(row), VersionTotals, strict=False) for row in rows]

    def success_before(self, run: Run, moment: datetime) -> Run | None:
        # Without the `+`, SQLite goes by `finished_at`, and sorts all of the routine's runs.
        done = "status = 'succeeded' AND thread ISNULL AND +finished_at <= ?"
        return self._first(
            f"{REAL_RUNS_OF_ROUTINE} AND {done} {LAST_TO_START}", run.project, run.routine, moment
        )

    def last_ending(self) -> float:
        """Return when the latest run ended, in seconds since the epoch, or 0."""
        return float(self.database.value("SELECT ifnull(max(finished_at), 0) FROM runs"))

    def due_times_after(self, project: str, routine: str, moment: datetime) -> set[str]:
        """Return the occurrences of the later due times that already have a row."""
        sql = f"""
            SELECT occurrence FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE} AND trigger = 'schedule' AND due_at > ?
        """
        return {row[0] for row in self.database.rows(sql, project, routine, moment)}

    def free_missed_times(self, project: str, routine: str, after: datetime) -> None:
        """Let later due times have a run, although a wrong clock has recorded them as missed."""
        missed = "reason = 'missed' AND NOT attempts AND due_at > ?"
        sql = f"""
            UPDATE runs SET occurrence = 'wrong clock ' || id
            WHERE {REAL_RUNS_OF_ROUTINE} AND {missed}
        """
        self.database.execute(sql, project, routine, after)
