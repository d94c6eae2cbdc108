"""The questions that trying a routine asks of the history."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, convert

from routines_runner.models.runs import Run
from routines_runner.store.run_rows import LAST_TO_START, OF, REAL, RunRows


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
        """Newest first. One that failed before it had its work has nothing to give to a try."""
        ran = "+status IN ('succeeded', 'failed') AND attempts AND +thread ISNULL"
        had_work = "(digest ISNULL OR id IN (SELECT run FROM situations))"
        return self._each(f"{OF} AND {ran} AND {had_work} {LAST_TO_START}", project, routine)

    def unfinished_tries(self, project: str, routine: str) -> list[Run]:
        found = "SELECT seq FROM runs WHERE finished_at ISNULL"
        of_routine = f"+project = ? AND +routine = ? AND NOT {REAL}"
        return self._where(f"seq IN ({found}) AND {of_routine}", project, routine)

    def totals_by_version(self, project: str, routine: str, since: datetime) -> list[VersionTotals]:
        sql = f"""
            SELECT digest, min(at), max(at), count(*), sum(status = 'succeeded'),
                avg(max(finished_at - started_at, 0)), sum(cost_usd), max(cost_estimated)
            FROM runs WHERE {OF} AND +finished_at >= ? AND +status IN ('succeeded', 'failed')
            GROUP BY digest ORDER BY min(at)
        """
        rows = self.database.rows(sql, project, routine, since)
        return [convert(tuple(row), VersionTotals, strict=False) for row in rows]

    def success_before(self, run: Run, moment: datetime) -> Run | None:
        done = "+status = 'succeeded' AND +thread ISNULL AND +finished_at <= ?"
        return self._first(f"{OF} AND {done} {LAST_TO_START}", run.project, run.routine, moment)
