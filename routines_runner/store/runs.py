"""The history of runs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, convert

from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.store.run_queue import RunQueue
from routines_runner.store.run_rows import LAST_TO_START, REAL, REAL_RUNS_OF_ROUTINE, REAL_STATUS

_NEWEST = "ORDER BY seq DESC"
_NEWEST_UNREAD = f"""
    seq IN (SELECT seq FROM runs WHERE project = ?1 AND unread {_NEWEST} LIMIT ?2)
    AND id NOT IN (SELECT value FROM json_each(?3))
    AND NOT (status = 'succeeded' AND ifnull("commit", '') IN (SELECT value FROM json_each(?4)))
"""
_SAID = """(
    summary || answer || ifnull(diagnostics, '') || ifnull(json_extract(request, '$.item.id'), '')
)"""
# SQLite can judge only plain ASCII. A seal, or the note that a text was cut, is not that.
_MAY_SAY = f"(instr(lower({_SAID}), ?) OR {_SAID} GLOB '*[^\n -~]*' OR warnings != '[]')"
_ITEM = "json_extract(request, '$.item.id')"
_ELSEWHERE = f"{REAL_RUNS_OF_ROUTINE} AND elsewhere NOTNULL"
_THEIR_STATUS = "json_extract(elsewhere, '$.outcome.status')"
# A teammate's run gets its row when it is heard of, which may be after later runs have had theirs.
_NOT_OLD_NEWS = """(elsewhere ISNULL OR due_count OR NOT EXISTS (
    SELECT 1 FROM runs AS later
    WHERE later.project = runs.project AND later.routine = runs.routine AND later.at > runs.at
))"""
_AUTOMATIC = ", ".join(f"'{trigger}'" for trigger in Trigger if TRAITS[trigger].automatic)
_ENDINGS = (Status.SUCCEEDED, Status.FAILED, Status.SKIPPED, Status.CANCELLED)  # as in `Totals`


class LeftOut(NamedTuple):
    """Runs to leave out: those with these ids, and those that succeeded with these commits."""

    ids: list[str]
    commits: list[str]


class Totals(Struct, frozen=True, array_like=True):
    routine: str
    succeeded: int
    failed: int
    skipped: int
    cancelled: int
    mean_duration_s: float | None
    cost_usd: float | None
    cost_estimated: bool
    agent_runs: int


def _whose(
    project: str, routine: str | None, *, tries: bool = False
) -> tuple[str, list[str | None]]:
    """Return the condition for the real runs or the tries of a routine or a project."""
    sort = f"NOT {REAL}" if tries else REAL
    if routine is None:
        return f"project = ? AND {sort}", [project]
    return f"project = ? AND routine = ? AND {sort}", [project, routine]


class Runs(RunQueue):
    def history(self, project: str, routine: str | None, limit: int) -> list[Run]:
        """Return the runs, the last to be queued first, so that a script finds its own there."""
        whose, names = _whose(project, routine)
        return self._where(f"{whose} {_NEWEST} LIMIT ?", *names, limit)

    def by_start(self, project: str, routine: str, limit: int, skip: int = 0) -> list[Run]:
        return self._where(
            f"{REAL_RUNS_OF_ROUTINE} {LAST_TO_START} LIMIT ? OFFSET ?",
            project,
            routine,
            limit,
            skip,
        )

    def matching(
        self,
        project: str,
        routine: str | None,
        statuses: Sequence[Status],
        since: datetime | None,
        *,
        tries: bool = False,
        may_say: str = "",
        by_start: bool = False,
    ) -> Iterator[Run]:
        """Yield the runs with those statuses since then, in the order of `history` or `by_start`.

        `may_say` is a case-folded text. It leaves out runs that plainly lack it, but not all.
        """
        whose, names = _whose(project, routine, tries=tries)
        wanted = ", ".join(f"'{status}'" for status in statuses or Status)
        recent = "at >= ?" if since else "? ISNULL"
        order = LAST_TO_START if by_start else _NEWEST
        condition = f"{whose} AND {recent} AND {REAL_STATUS} IN ({wanted}) AND {_MAY_SAY} {order}"
        return self._each(condition, *names, since, may_say)

    def last(self, project: str, routine: str) -> Run | None:
        """Return the latest run that has left the queue. One skipped as an overlap is left out."""
        return self.last_of_each(project, [routine]).get(routine)

    def last_of_each(self, project: str, routines: Iterable[str]) -> dict[str, Run]:
        telling = "status NOT IN ('queued', 'waiting') AND reason IS NOT 'overlap'"
        of_one = f"project = ? AND routine = value AND {REAL} AND {telling}"
        found = f"SELECT (SELECT seq FROM runs WHERE {of_one} {_NEWEST} LIMIT 1) FROM json_each(?)"
        runs = self._each(f"seq IN ({found})", project, json.dumps(list(routines)))
        return {run.routine: run for run in runs}

    def last_automatic(self, project: str, routine: str) -> Run | None:
        """Return the latest automatic run that has ended."""
        ended = f"trigger IN ({_AUTOMATIC}) AND finished_at NOTNULL"
        return self._first(
            f"{REAL_RUNS_OF_ROUTINE} AND {ended} AND {_NOT_OLD_NEWS} {_NEWEST}", project, routine
        )

    def last_success(self, project: str, routine: str) -> Run | None:
        """Return the latest run that did the whole job, which a reply or a question does not."""
        whole = "status = 'succeeded' AND thread ISNULL AND NOT asking"
        own = self._first(f"{REAL_RUNS_OF_ROUTINE} AND {whole} {_NEWEST}", project, routine)
        theirs = f"{_THEIR_STATUS} = 'succeeded' AND thread ISNULL AND NOT asking"
        return self._or_a_teammates(own, theirs, project, routine)

    def that_saved(self, project: str, routine: str, commit: str) -> Run | None:
        return self._first(f'{REAL_RUNS_OF_ROUTINE} AND "commit" = ?', project, routine, commit)

    def with_commits(self, project: str, commits: Sequence[str]) -> list[Run]:
        """Return the runs that succeeded with one of these commits."""
        found = 'SELECT seq FROM runs WHERE "commit" IN (SELECT value FROM json_each(?))'
        which = f"seq IN ({found}) AND +project = ? AND status = 'succeeded' AND {REAL}"
        return self._where(which, json.dumps(list(commits)), project)

    def following(self, run: Run) -> list[Run]:
        """Return the runs that `after` queued when this one ended, oldest first."""
        # Their occurrences begin with its id and a space, which `!` comes after.
        which = "trigger = 'after' AND occurrence BETWEEN ?1 || ' ' AND ?1 || '!'"
        return self._where(f"{which} AND +project = ?2 ORDER BY +seq", run.id, run.project)

    def last_completed(self, project: str, routine: str) -> Run | None:
        completed = "status IN ('succeeded', 'failed') AND reason IS NOT 'explained'"
        own = self._first(f"{REAL_RUNS_OF_ROUTINE} AND {completed} {_NEWEST}", project, routine)
        theirs = f"{_THEIR_STATUS} IN ('succeeded', 'failed')"
        return self._or_a_teammates(own, theirs, project, routine)

    def _or_a_teammates(self, own: Run | None, which: str, *names: str) -> Run | None:
        """Return the later of this machine's run and the last such run that another member took."""
        found = self._where(f"{_ELSEWHERE} AND {which} ORDER BY due_at DESC LIMIT 1", *names)
        runs = [own] if own else []
        runs += [run.as_it_ran for run in found]
        return max(runs, key=lambda run: run.at, default=None)

    def taken_elsewhere(self, project: str, routine: str, limit: int) -> list[Run]:
        return self._where(f"{_ELSEWHERE} ORDER BY due_at DESC LIMIT ?", project, routine, limit)

    def fired(self, project: str, routine: str, trigger: Trigger, occurrence: str) -> bool:
        """Whether the occurrence has a run of the routine."""
        which = f"{REAL_RUNS_OF_ROUTINE} AND trigger = ? AND occurrence = ?"
        return self._first(which, project, routine, trigger, occurrence) is not None

    def take_id(self, run: Run, id: str) -> Run:
        """Give a skip the id of the teammate's run, so that every member knows it by one id."""
        with self.database.transaction():
            self.database.execute("PRAGMA defer_foreign_keys = ON")
            # It has an alert if it once could not reach the remote.
            self.database.execute("UPDATE messages SET run = ? WHERE run = ?", id, run.id)
            return self._update(run, {"id": id})

    def under_way_since(self, project: str, since: datetime) -> list[Run]:
        """Return the runs that have started, and had not ended by then."""
        # As one query, SQLite would read all of the project's runs.
        found = "SELECT seq FROM runs WHERE finished_at ISNULL OR finished_at >= ?"
        return self._where(
            f"seq IN ({found}) AND project = ? AND started_at NOTNULL", since, project
        )

    def logged(
        self, project: str, routine: str, *, skip: int = 0, limit: int = -1, tries: bool = False
    ) -> list[Run]:
        """Return the runs that have a log, newest first."""
        whose, names = _whose(project, routine, tries=tries)
        return self._where(
            f"{whose} AND log NOTNULL {_NEWEST} LIMIT ? OFFSET ?", *names, limit, skip
        )

    def logged_in(self, project: str) -> list[Run]:
        return self._where("project = ? AND log NOTNULL", project)

    def log_paths(self) -> list[str]:
        return [row[0] for row in self.database.rows("SELECT log FROM runs WHERE log NOTNULL")]

    def count_started(self, project: str, routine: str) -> int:
        sql = f"""
            SELECT count(*) FROM runs
            WHERE {REAL_RUNS_OF_ROUTINE} AND started_at NOTNULL AND thread ISNULL
        """
        return int(self.database.value(sql, project, routine))

    def count_fired(self, project: str, trigger: Trigger, since: datetime) -> int:
        """Count the runs that a trigger has queued since then, for any of the routines."""
        sql = "SELECT count(*) FROM runs WHERE project = ? AND trigger = ? AND due_at > ?"
        return int(self.database.value(sql, project, trigger, since))

    def thread(self, run: Run) -> list[Run]:
        """Return the run's conversation, in the order in which its turns were taken."""
        order = "ORDER BY started_at ISNULL AND finished_at ISNULL, ifnull(started_at, due_at), seq"
        return self._where(f"id = ?1 OR thread = ?1 {order}", run.thread_id)

    def questions(self, project: str, routine: str | None = None) -> list[Run]:
        """Return the runs whose question is open, newest first."""
        condition = f"project = ? AND asking AND routine = ifnull(?, routine) {_NEWEST}"
        return self._where(condition, project, routine)

    def handing_on(self, project: str, routine: str) -> list[Run]:
        """Return the runs that were cut off and whose changes await another, newest first."""
        waiting = "seq IN (SELECT seq FROM runs WHERE project = ? AND routine = ? AND hands_on)"
        return self._where(f"{waiting} AND status = 'failed' {_NEWEST}", project, routine)

    def last_to_answer(self, project: str, routine: str, item: str | None) -> Run | None:
        """Return the latest run that has started, on the item if one is given.

        A quiet run is returned only if there is no other.
        """
        of_item = "(?3 ISNULL OR ifnull(json_extract(request, '$.item.id'), '') = ?3)"
        ran = "(started_at NOTNULL OR elsewhere NOTNULL)"
        condition = f"{REAL_RUNS_OF_ROUTINE} AND {ran} AND {of_item}"
        names = project, routine, item
        with_news = self._first(f"{condition} AND reason IS NOT 'quiet' {_NEWEST}", *names)
        return with_news or self._first(f"{condition} {_NEWEST}", *names)

    def last_on_item(self, project: str, routine: str, item: str) -> Run | None:
        """Return this machine's latest run on the item. A teammate's run lacks the item's text."""
        has_it = f"{_ITEM} = ? AND elsewhere ISNULL"
        condition = f"{REAL_RUNS_OF_ROUTINE} AND {has_it} {_NEWEST}"
        return self._first(condition, project, routine, item)

    def failure_before(self, run: Run) -> Run | None:
        """Return this machine's latest other failure on the run's item."""
        which = f"status = 'failed' AND {_ITEM} = ? AND id != ?"
        names = run.project, run.routine, run.item_id, run.id
        return self._first(f"{REAL_RUNS_OF_ROUTINE} AND {which} {_NEWEST}", *names)

    def has_done_an_item_since(self, run: Run) -> bool:
        """Whether this machine has succeeded on another item since the run ended."""
        which = f"status = 'succeeded' AND {_ITEM} != ? AND finished_at >= ?"
        names = run.project, run.routine, run.item_id, run.finished_at
        return self._first(f"{REAL_RUNS_OF_ROUTINE} AND {which}", *names) is not None

    def with_named_secrets(self) -> list[Run]:
        return self._where("json_extract(request, '$.hidden_secrets') NOTNULL")

    def last_with_session(self, run: Run, session_id: str | None = None) -> Run | None:
        """Return the routine's latest other run on this engine, in that session or in any."""
        in_session = "engine = ? AND session_id = ifnull(?, session_id)"
        which = f"{REAL_RUNS_OF_ROUTINE} AND id != ? AND {in_session}"
        names = run.project, run.routine, run.id, run.engine, session_id
        return self._first(f"{which} {_NEWEST}", *names)

    def newest_unread(self, project: str, limit: int, but: LeftOut) -> list[Run]:
        return self._where(f"{_NEWEST_UNREAD} {_NEWEST}", project, limit, *map(json.dumps, but))

    def count_newest_unread(self, project: str, limit: int, but: LeftOut) -> int:
        sql = f"SELECT count(*) FROM runs WHERE {_NEWEST_UNREAD}"
        return int(self.database.value(sql, project, limit, *map(json.dumps, but)))

    def mark_read(self, project: str, routine: str | None = None) -> int:
        which = "project = ?1 AND unread AND routine = ifnull(?2, routine)"
        sql = f"UPDATE runs SET unread = 0 WHERE {which}"
        return self.database.execute(sql, project, routine)

    def mark_read_by_commit(self, project: str, commits: Sequence[str]) -> None:
        """Mark the runs that succeeded with one of these commits."""
        made = """status = 'succeeded' AND "commit" IN (SELECT value FROM json_each(?))"""
        sql = f"UPDATE runs SET unread = 0 WHERE project = ? AND unread AND {made}"
        self.database.execute(sql, project, json.dumps(list(commits)))

    def totals(self, project: str, routine: str | None, since: datetime) -> list[Totals]:
        whose, names = _whose(project, routine)
        counts = (f"count(*) FILTER (WHERE {REAL_STATUS} = '{status}')" for status in _ENDINGS)
        sql = f"""
            SELECT routine, {", ".join(counts)},
                avg(max(finished_at - started_at, 0)), sum(cost_usd), max(cost_estimated),
                count(started_at) FILTER (WHERE engine != 'command' AND attempts)
            FROM runs WHERE {whose} AND finished_at >= ? GROUP BY routine
        """
        rows = self.database.rows(sql, *names, since)
        return [convert(tuple(row), Totals, strict=False) for row in rows]

    def expired(self, before: datetime, limit: int) -> list[Run]:
        """Return the runs that ended before then, but for those with something still open."""
        drafts = """
            SELECT run FROM messages
            WHERE state = 'draft' OR (state IN ('pending', 'sending') AND kind = 'action')
        """
        # Only its run tells which of a waiting proposal's commits are someone else's.
        brought_commits = """
            json_extract(request, '$.start_commit') NOTNULL
            AND (project, routine, ifnull(json_extract(request, '$.item.id'), ''))
                IN (SELECT project, routine, item FROM proposals WHERE state = 'pending')
        """
        is_open = f"asking OR id IN ({drafts}) OR ({brought_commits})"
        condition = f"finished_at < ? AND NOT ({is_open}) LIMIT ?"
        return self._where(condition, before, limit)
