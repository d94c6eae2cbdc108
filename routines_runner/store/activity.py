"""Questions about many runs at once, which pages ask. None of them loads every row."""

from datetime import datetime

import msgspec
from msgspec import Struct

from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.runs import Cost
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.store.run_rows import LAST_TO_START, REAL, REAL_RUNS_OF_ROUTINE, REAL_STATUS
from routines_runner.store.table import Queries

_DOT = f"""
    id AS run, {REAL_STATUS} AS status, reason, due_at,
    json_extract(elsewhere, '$.member') AS member
"""
_LEAST_TELLING_FIRST = "skipped cancelled succeeded queued waiting running failed"
_PLANNED = ", ".join(f"'{trigger}'" for trigger in Trigger if TRAITS[trigger].planned)
_EVENTS = ", ".join(f"'{trigger}'" for trigger in Trigger if TRAITS[trigger].is_event)


class Dot(Struct, frozen=True):
    """A run, or the most telling of `count` that were due close together."""

    run: str
    status: Status
    due_at: datetime
    reason: Reason | None = None
    count: int = 1
    is_one_off: bool = False
    member: str | None = None  # the teammate who ran it


class Activity(Queries):
    def latest(self, project: str, routine: str, limit: int) -> list[Dot]:
        sql = f"""
            SELECT {_DOT} FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE}
            AND status NOT IN ('queued', 'waiting') {LAST_TO_START} LIMIT ?
        """
        return self._dots(sql, project, routine, limit)[::-1]

    def slots(
        self, project: str, routine: str, start: datetime, end: datetime, seconds: float
    ) -> list[Dot]:
        """Return a dot for each slot of that length that has runs, and one for each one-off run."""
        # SQLite takes the other columns from the row that has the maximum.
        sql = f"""
            SELECT {_DOT}, count(*) AS count,
                trigger IN ({_PLANNED}) AS is_one_off,
                max(instr('{_LEAST_TELLING_FIRST}', {REAL_STATUS}))
            FROM runs WHERE {REAL_RUNS_OF_ROUTINE} AND due_at >= ?3 AND due_at < ?4
            GROUP BY iif(trigger IN ({_PLANNED}), id, CAST((due_at - ?3) / ?5 AS INTEGER))
        """
        return self._dots(sql, project, routine, start, end, seconds)

    def running_at(self, project: str, routine: str, moment: datetime, now: datetime) -> str | None:
        """Return the id of a run or a try that was under way at that moment."""
        sql = """
            SELECT max(id) FROM runs WHERE project = ? AND routine = ?
            AND ? BETWEEN started_at AND ifnull(finished_at, ?)
        """
        found: str | None = self.database.value(sql, project, routine, moment, now)
        return found

    def one_offs_from(self, project: str, routine: str, start: datetime) -> list[Dot]:
        """Return the unfinished one-off runs that are due at `start` or later."""
        sql = f"""
            SELECT {_DOT}, true AS is_one_off FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE}
            AND due_at >= ? AND trigger IN ({_PLANNED}) AND finished_at ISNULL
        """
        return self._dots(sql, project, routine, start)

    def count(self, project: str, routine: str) -> int:
        sql = f"SELECT count(*) FROM runs WHERE {REAL_RUNS_OF_ROUTINE}"
        return int(self.database.value(sql, project, routine))

    def routines(self, project: str) -> list[str]:
        """Name the routines that have a history."""
        sql = f"SELECT DISTINCT routine FROM runs WHERE project = ? AND {REAL}"
        return [name for (name,) in self.database.rows(sql, project)]

    def fired_since(
        self, project: str, routine: str, trigger: Trigger, since: datetime
    ) -> list[float]:
        """Return when each event came, newest first. The runs of its items share its time."""
        sql = f"""
            SELECT DISTINCT due_at FROM runs WHERE {REAL_RUNS_OF_ROUTINE}
            AND due_at > ? AND trigger = ?
            ORDER BY due_at DESC
        """
        return [row[0] for row in self.database.rows(sql, project, routine, since, trigger)]

    def events_started(self, project: str, routine: str, fired: datetime, since: datetime) -> int:
        """Count the events from `fired` on whose runs started from `since` on.

        The runs of one event's items count as one.
        """
        sql = f"""
            SELECT count(DISTINCT due_at) FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE}
            AND due_at >= ? AND trigger IN ({_EVENTS}) AND started_at >= ?
        """
        return int(self.database.value(sql, project, routine, fired, since))

    def cost_since(self, project: str, routine: str, since: datetime) -> Cost:
        sql = f"""
            SELECT sum(cost_usd), max(cost_estimated) FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE} AND due_at >= ?
        """
        [(usd, estimated)] = self.database.rows(sql, project, routine, since)
        return Cost(usd, bool(estimated))

    def has_more_unread(self, project: str, than: int) -> bool:
        sql = "SELECT 1 FROM runs WHERE project = ? AND unread LIMIT 1 OFFSET ?"
        return bool(self.database.value(sql, project, than))

    def outstanding(self) -> list[tuple[object, ...]]:
        """Return a value that changes whenever an unsent message or a pending proposal does."""
        sql = """
            SELECT state, count(*) FROM messages WHERE state IN ('draft', 'pending', 'sending')
            GROUP BY state
            UNION ALL SELECT json_extract(commits, '$[#-1]'), pull_request FROM proposals
            WHERE state = 'pending'
        """
        return [tuple(row) for row in self.database.rows(sql)]

    def _dots(self, sql: str, *parameters: object) -> list[Dot]:
        rows = self.database.rows(sql, *parameters)
        return [msgspec.convert(dict(row), Dot, strict=False) for row in rows]
