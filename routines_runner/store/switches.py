"""The switches, and the questions that are asked of them."""

from datetime import datetime
from typing import TypedDict, Unpack

import msgspec

from routines_runner.models.grant import Grant
from routines_runner.models.outcomes import Reason
from routines_runner.models.routine import Triggers
from routines_runner.models.switch import Loop, OffReason, Switch
from routines_runner.store.run_rows import REAL
from routines_runner.store.table import Table

_DUE = "enabled AND next_due <= ?1 AND next_due + standby <= ?1"


class SwitchChanges(TypedDict, total=False):
    enabled: bool
    reason: OffReason
    next_due: datetime | None
    strikes: int
    runs_made: int
    armed: Triggers
    loop: Loop
    allowed: Grant
    runaway: bool


class Switches(Table[Switch]):
    name = "switches"
    key = ("project", "routine")
    model = Switch

    def update(self, switch: Switch, **changes: Unpack[SwitchChanges]) -> Switch:
        return self._update(switch, changes)

    def of_project(self, project: str) -> list[Switch]:
        return self._where("project = ?", project)

    def due(self, now: datetime, project: str | None = None) -> list[Switch]:
        condition = f"{_DUE} AND project = ifnull(?2, project) ORDER BY next_due"
        return self._where(condition, now, project)

    def projects_due(self, now: datetime) -> set[str]:
        sql = f"SELECT project FROM switches WHERE {_DUE}"
        return {row[0] for row in self.database.rows(sql, now)}

    def next_due(self, after: datetime) -> float | None:
        sql = "SELECT min(next_due) FROM switches WHERE enabled AND next_due > ?"
        return self.database.value(sql, after)  # type: ignore[no-any-return]

    def any_enabled(self) -> bool:
        return self._first("enabled") is not None

    def grants(self, project: str) -> dict[str, Grant]:
        """Return the enabled routines' grants. It is quicker than reading their switches."""
        sql = "SELECT routine, allowed FROM switches WHERE project = ? AND enabled"
        return {row[0]: msgspec.convert(row[1], Grant) for row in self.database.rows(sql, project)}

    def count(self, project: str) -> int:
        return int(self.database.value("SELECT count(*) FROM switches WHERE project = ?", project))

    def personal(self) -> list[Switch]:
        """Return the switches that were enabled for a personal file, in any project."""
        return self._where("enabled AND json_extract(allowed, '$.personal')")

    def any_off_as(self, project: str, reason: OffReason) -> bool:
        return self._first("project = ? AND reason = ?", project, reason) is not None

    def self_disabled(self) -> list[Switch]:
        return self._where("NOT enabled AND reason = 'too-many-failures'")

    def runaway(self) -> list[Switch]:
        return self._where("enabled AND runaway")

    def last_skipped_as(self, reason: Reason, *, other_than: str) -> list[str]:
        """Return other projects' enabled routines whose latest run since `enable` ended so."""
        sql = f"""
            SELECT routine FROM switches AS s WHERE enabled AND project != ? AND ? = (
                SELECT iif(finished_at > enabled_at, reason, NULL) FROM runs
                WHERE project = s.project AND routine = s.routine AND {REAL}
                ORDER BY seq DESC LIMIT 1
            )
        """
        return [row[0] for row in self.database.rows(sql, other_than, reason)]

    def polled(self) -> list[Switch]:
        """Return the switches that watch files or a branch."""
        watches = "json_extract(armed, '$.watch') NOTNULL"
        follows_commits = "json_extract(armed, '$.on_commit') NOTNULL"
        return self._where(f"enabled AND ({watches} OR {follows_commits})")

    def with_upstream(self) -> list[Switch]:
        return self._where("upstream NOTNULL")

    def upstreams(self, project: str) -> dict[str, str]:
        sql = "SELECT routine, upstream FROM switches WHERE project = ? AND upstream NOTNULL"
        return {row[0]: row[1] for row in self.database.rows(sql, project)}

    def following(self, project: str) -> list[Switch]:
        condition = "project = ? AND enabled AND json_extract(armed, '$.after') NOTNULL"
        return self._where(condition, project)
