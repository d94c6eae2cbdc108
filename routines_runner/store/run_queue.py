"""The queue, which is the runs that have not ended."""

from collections.abc import Iterator
from datetime import datetime

from routines_runner.models.runs import Run
from routines_runner.store.run_rows import REAL, REAL_RUNS_OF_ROUTINE, RunRows

_OPEN = "status IN ('queued', 'waiting', 'running')"
# Without either hint, SQLite reads the whole history whenever a run is ready.
_QUEUE = """
    WITH held AS (
        SELECT project, routine, count(*) AS slots FROM runs INDEXED BY runs_running
        WHERE status = 'running' GROUP BY project, routine
    ), served AS (
        SELECT project, routine, max(finished_at) AS at FROM (
            SELECT project, routine, started_at, finished_at FROM runs
            WHERE finished_at NOTNULL ORDER BY finished_at DESC LIMIT 200
        ) WHERE started_at NOTNULL GROUP BY project, routine
    ), ready AS (
        SELECT seq, project, routine, caller, not_before,
            row_number() OVER (PARTITION BY project, routine ORDER BY not_before, seq) AS place
        FROM runs INDEXED BY runs_queued WHERE status = 'queued' AND not_before <= ?
    )
    SELECT seq FROM ready LEFT JOIN held USING (project, routine)
        LEFT JOIN served USING (project, routine)
    ORDER BY caller ISNULL, place + ifnull(slots, 0), served.at, not_before, seq
"""


class RunQueue(RunRows):
    def twin(self, run: Run) -> Run | None:
        """Return the run that this occurrence already has."""
        condition = f"{REAL_RUNS_OF_ROUTINE} AND trigger = ? AND occurrence = ?"
        return self._first(condition, run.project, run.routine, run.trigger, run.occurrence)

    def running(self) -> list[Run]:
        return self._where("status = 'running'")

    def queue(self, now: datetime) -> Iterator[Run]:
        """Yield the runs that are ready, in the order in which they start.

        A person's come first. Then each slot goes to the routine that holds the fewest, and among
        those to the one that has gone longest without.
        """
        for row in self.database.rows(_QUEUE, now):  # most callers want only the first few
            yield from self._where("seq = ? AND status = 'queued'", row[0])

    def next_ready(self, after: datetime) -> float | None:
        sql = "SELECT min(not_before) FROM runs WHERE status = 'queued' AND not_before > ?"
        return self.database.value(sql, after)  # type: ignore[no-any-return]

    def unfinished(self, project: str, routine: str) -> list[Run]:
        # As one query, SQLite would read all of the routine's runs, to save sorting a few.
        found = f"SELECT seq FROM runs WHERE {REAL_RUNS_OF_ROUTINE} AND {_OPEN}"
        return self._where(f"seq IN ({found}) ORDER BY seq", project, routine)

    def last_decided(self, project: str, routine: str, since: datetime) -> Run | None:
        """Return the routine's latest run since then that a person has approved or denied."""
        decided = "(json_extract(request, '$.approved') OR reason = 'denied')"
        condition = f"{REAL_RUNS_OF_ROUTINE} AND at >= ? AND {decided} ORDER BY at DESC, seq DESC"
        return self._first(condition, project, routine, since)

    def unfinished_in(self, project: str) -> list[Run]:
        # As one query, SQLite would read all of the project's runs.
        found = f"SELECT seq FROM runs WHERE finished_at ISNULL AND {REAL}"
        return self._where(f"seq IN ({found}) AND project = ? ORDER BY seq", project)

    def personal_for_later(self) -> list[Run]:
        """Return the runs for later that hold a grant to a personal file, in any project."""
        return self._where("finished_at ISNULL AND json_extract(request, '$.allowed.personal')")

    def awaiting_their_caller(self) -> list[Run]:
        return self._where("status = 'queued' AND (caller ISNULL) = 0")

    def of_caller(self, caller: str) -> list[Run]:
        return self._where("caller = ? ORDER BY seq", caller)

    def labels_waited_for(self) -> set[str]:
        sql = "SELECT runs_on FROM runs WHERE status = 'queued' AND runs_on NOTNULL"
        return {row[0] for row in self.database.rows(sql)}

    def any_unattended(self) -> bool:
        """Whether a queued run waits for the daemon to start it."""
        return self._first("status = 'queued' AND (caller ISNULL) = 1") is not None
