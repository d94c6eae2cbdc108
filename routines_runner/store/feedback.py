"""What people have said of runs' results, and which results nobody has read."""

from datetime import datetime

from msgspec import Struct, convert

from routines_runner.models.feedback import Feedback
from routines_runner.store.run_rows import REAL
from routines_runner.store.table import Table

_ANSWERS = f"""
    project = ?1 AND routine = ?2 AND {REAL}
    AND status = 'succeeded' AND "commit" ISNULL AND reason IS NOT 'quiet'
"""
_WENT_ELSEWHERE = "EXISTS (SELECT 1 FROM messages WHERE run = runs.id AND kind != 'alert')"


class Ratings(Struct, frozen=True, array_like=True):
    useful: int = 0
    not_useful: int = 0


class Unread(Struct, frozen=True, array_like=True):
    """A routine's answers since the last one that was read or sent anywhere."""

    count: int
    since: datetime
    cost_usd: float | None
    cost_estimated: bool


class FeedbackRecords(Table[Feedback]):
    name = "feedback"
    key = ("id",)
    model = Feedback

    def with_reasons(self, project: str, routine: str, limit: int) -> list[Feedback]:
        """Return the routine's latest that give a reason, newest first."""
        newest = "ORDER BY at DESC, rowid DESC LIMIT ?"
        condition = f"project = ? AND routine = ? AND reason NOTNULL {newest}"
        return self._where(condition, project, routine, limit)

    def ratings(self, project: str, since: datetime) -> dict[str, Ratings]:
        sql = """
            SELECT routine, count(*) FILTER (WHERE useful), count(*) FILTER (WHERE NOT useful)
            FROM feedback WHERE project = ? AND at >= ? GROUP BY routine
        """
        return {row[0]: Ratings(*row[1:]) for row in self.database.rows(sql, project, since)}

    def unread_in_a_row(self, project: str, routine: str) -> Unread | None:
        last_read = f"""
            SELECT seq FROM runs WHERE {_ANSWERS} AND (NOT unread OR {_WENT_ELSEWHERE})
            ORDER BY seq DESC LIMIT 1
        """
        sql = f"""
            SELECT count(*), min(finished_at), sum(cost_usd), max(cost_estimated) FROM runs
            WHERE {_ANSWERS} AND seq > ifnull(({last_read}), 0)
        """
        [(count, since, *cost)] = self.database.rows(sql, project, routine)
        return convert((count, since, *cost), Unread, strict=False) if count else None
