"""How a run is stored and changed."""

from datetime import datetime
from typing import Any, TypedDict, Unpack

from routines_runner.models.choices import Choice
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.runs import Elsewhere, Request, Run
from routines_runner.models.triggers import Trigger
from routines_runner.store import long_text
from routines_runner.store.table import Table

LAST_TO_START = "ORDER BY at DESC, seq DESC"
# Every question about a routine's life goes through these, which leave its tries out.
REAL = f"trigger NOT IN ('{Trigger.TRY}')"
REAL_RUNS_OF_ROUTINE = f"project = ? AND routine = ? AND {REAL}"
# As in `Run.as_it_ran`. Only a skip can be a teammate's run, so an index answers for the others.
REAL_STATUS = """iif(
    status = 'skipped', ifnull(json_extract(elsewhere, '$.outcome.status'), status), status
)"""
_MAY_BE_LONG = ("answer", "diagnostics", "request")


class RunChanges(TypedDict, total=False):
    reason: Reason | None
    summary: str
    warnings: tuple[str, ...]
    not_before: datetime
    started_at: datetime | None
    finished_at: datetime
    attempts: int
    retries_used: int
    engine: str
    wanted_model: str | None
    choices: tuple[Choice, ...]
    fallback: str | None
    secrets: tuple[str, ...]
    own_logins: tuple[str, ...]
    concurrency: int
    runs_on: str | None
    worker: str | None
    cancelling: bool
    unread: bool
    asking: bool
    worktree: str | None
    exit_code: int | None
    cost_usd: float | None
    cost_estimated: bool
    tokens: int | None
    turns: int
    model: str | None
    session_id: str | None
    digest: str
    seen_commit: str | None
    base_commit: str | None
    commit: str | None
    hands_on: bool
    made_progress: bool
    checkout_changes: int
    log: str | None
    elsewhere: Elsewhere
    request: Request
    diagnostics: str | None
    answer: str


class RunRows(Table[Run]):
    name = "runs"
    key = ("id",)
    model = Run

    def update(self, run: Run, **changes: Unpack[RunChanges]) -> Run:
        return self._update(run, changes)

    def set_status(self, run: Run, status: Status, changes: RunChanges) -> Run:
        """Store a new status. Only `scheduling/lifecycle.py` calls it, and checks the move."""
        run = self._update(run, {**changes, "status": status})
        if run.ended:
            texts = {field: getattr(run, field) for field in _MAY_BE_LONG}
            short = long_text.shortened(run.id, texts)
            if short != texts:
                self._update(run, short)
        return run

    def remove(self, record: Run) -> None:
        long_text.remove(record.id)
        super().remove(record)

    def ids_in(self, project: str) -> list[str]:
        rows = self.database.rows("SELECT id FROM runs WHERE project = ?", project)
        return [row[0] for row in rows]

    def remove_long_text_in(self, project: str) -> None:
        for run_id in self.ids_in(project):
            long_text.remove(run_id)

    def _model(self, row: dict[str, Any]) -> Run:
        texts = {field: row[field] for field in _MAY_BE_LONG}
        return super()._model(row | long_text.whole(row["id"], texts))

    def fresh(self, run: Run) -> Run:
        """Return the run as it is stored now, or as given if its row has gone."""
        return self.get(run.id) or run
