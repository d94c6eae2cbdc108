"""Questions about many runs at once, which pages ask. None of them loads every row."""

from datetime import datetime

import msgspec
from msgspec import Struct

from routines_runner.models.runs import Cost, Status
from routines_runner.models.triggers import KINDS, Trigger
from routines_runner.store.runs import LAST_TO_START
from routines_runner.store.table import Queries

_OF = "project = ? AND routine = ?"
_PLANNED = ", ".join(f"'{trigger}'" for trigger, kind in KINDS.items() if kind.planned)
_EVENTS = ", ".join(f"'{trigger}'" for trigger, kind in KINDS.items() if kind.is_event)


class Dot(Struct, frozen=True):
    """A run, or the most telling of `count` that were due close together."""

    run: str
    status: Status
    due_at: datetime
    count: int = 1


class Activity(Queries):
    def latest(self, project: str, routine: str, limit: int) -> list[Dot]:
        sql = f"""
            SELECT id AS run, status, due_at FROM runs
            WHERE {_OF} AND +status NOT IN ('queued', 'waiting') {LAST_TO_START} LIMIT ?
        """
        return self._dots(sql, project, routine, limit)[::-1]

    def slots(
        self, project: str, routine: str, start: datetime, end: datetime, seconds: float
    ) -> list[Dot]:
        """One for each slot of that length in which runs were due."""
        # SQLite takes the other columns from the row that has the maximum.
        sql = """
            SELECT id AS run, status, due_at, count(*) AS count,
                max(instr('skipped cancelled succeeded queued waiting running failed', status))
            FROM runs WHERE project = ?1 AND routine = ?2 AND due_at >= ?3 AND due_at < ?4
            GROUP BY CAST((due_at - ?3) / ?5 AS INTEGER)
        """
        return self._dots(sql, project, routine, start, end, seconds)

    def count(self, project: str, routine: str) -> int:
        return int(self.database.value(f"SELECT count(*) FROM runs WHERE {_OF}", project, routine))

    def fired_since(
        self, project: str, routine: str, trigger: Trigger, since: datetime
    ) -> list[float]:
        """When each event came, newest first. The runs of its items share its time."""
        sql = f"""
            SELECT DISTINCT due_at FROM runs WHERE {_OF} AND due_at > ? AND +trigger = ?
            ORDER BY due_at DESC
        """
        return [row[0] for row in self.database.rows(sql, project, routine, since, trigger)]

    def events_started(self, project: str, routine: str, fired: datetime, since: datetime) -> int:
        """How many events after `fired` got past the gate since then. Their items count as one."""
        sql = f"""
            SELECT count(DISTINCT due_at) FROM runs
            WHERE {_OF} AND due_at >= ? AND +trigger IN ({_EVENTS}) AND started_at >= ?
        """
        return int(self.database.value(sql, project, routine, fired, since))

    def cost_since(self, project: str, routine: str, since: datetime) -> Cost:
        sql = f"SELECT sum(cost_usd), max(cost_estimated) FROM runs WHERE {_OF} AND due_at >= ?"
        [(usd, estimated)] = self.database.rows(sql, project, routine, since)
        return Cost(usd, bool(estimated))

    def coming(self, project: str) -> dict[str, float | None]:
        """The routines that are on or have a run to come, each with its next time."""
        sql = f"""
            SELECT routine, min(at) FROM (
                SELECT routine, next_due AS at FROM switches WHERE project = ?1 AND enabled
                UNION ALL
                SELECT routine, iif(trigger IN ({_PLANNED}), not_before, NULL) FROM runs
                WHERE finished_at ISNULL AND +project = ?1
            ) GROUP BY routine
        """
        return {row[0]: row[1] for row in self.database.rows(sql, project)}

    def needing_a_person(self, project: str) -> set[str]:
        """The routines of which that is known without their files."""
        sql = """
            SELECT routine FROM switches AS s WHERE project = ?1 AND (
                reason = 'too-many-failures' OR enabled AND (runaway OR (
                    SELECT finished_at > enabled_at AND reason IN ('changed', 'missing', 'invalid')
                    FROM runs WHERE project = ?1 AND routine = s.routine ORDER BY seq DESC LIMIT 1
                ))
            )
            UNION SELECT routine FROM runs
                WHERE finished_at ISNULL AND +project = ?1 AND status = 'waiting'
            UNION SELECT routine FROM runs INDEXED BY runs_asking WHERE project = ?1 AND asking
        """
        return {row[0] for row in self.database.rows(sql, project)}

    def awaiting_a_person(self) -> int:
        """How many runs have something in an inbox."""
        unread = "SELECT count(*) FROM runs WHERE unread"
        others = """
            SELECT count(*) FROM (
                SELECT id AS run FROM runs WHERE finished_at ISNULL AND status = 'waiting'
                UNION SELECT id FROM runs WHERE asking
                UNION SELECT run FROM messages WHERE state = 'draft'
                UNION SELECT run FROM proposals WHERE state = 'pending'
            ) LEFT JOIN runs ON runs.id = run WHERE unread IS NOT 1
        """
        # A pending proposal stands for the earlier runs that added to it.
        folded = """
            SELECT count(*) FROM proposals AS p CROSS JOIN runs AS r INDEXED BY runs_by_status
            ON r.project = p.project AND r.routine = p.routine AND r.status = 'succeeded'
            WHERE p.state = 'pending' AND r.unread AND r."commit" NOTNULL AND r.id != p.run
                AND ifnull(json_extract(r.request, '$.item.id'), '') = p.item
        """
        return int(self.database.value(f"SELECT ({unread}) + ({others}) - ({folded})"))

    def _dots(self, sql: str, *parameters: object) -> list[Dot]:
        rows = self.database.rows(sql, *parameters)
        return [msgspec.convert(dict(row), Dot, strict=False) for row in rows]
