"""The smaller tables, and the questions that are asked of them."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

import msgspec

from routines_runner.models.holds import Hold
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan
from routines_runner.models.records import (
    Delivery,
    ItemRecord,
    ItemState,
    Message,
    Proposal,
    Review,
)
from routines_runner.models.replies import FollowUps
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.store import long_text
from routines_runner.store.table import Queries, Table, as_json
from routines_runner.system import machine
from routines_runner.system.hiding import sealed, sealed_fields

Value = TypeVar("Value")


class Holds(Table[Hold]):
    name = "holds"
    key = ("subject",)
    model = Hold

    def active(self, now: datetime) -> dict[str, Hold]:
        """By subject. A hold on the machine lasts for as long as its cause does."""
        holds = self._where("reason != ? OR until > ?", Reason.USAGE_LIMIT, now)
        return {
            hold.subject: hold
            for hold in holds
            if hold.reason is not Reason.MACHINE
            or hold.until > now
            or (machine.full_disk(Path(hold.subject)) if hold.project else machine.fault())
        }

    def any_for(self, reason: Reason) -> bool:
        return self._first("reason = ?", reason) is not None

    def remove_for(self, reason: Reason) -> None:
        self.database.execute("DELETE FROM holds WHERE reason = ?", reason)


class Messages(Table[Message]):
    name = "messages"
    key = ("incident", "channel")
    model = Message

    def update(self, message: Message, state: Delivery, error: str | None = None) -> Message:
        with self.database.transaction():
            if state not in (Delivery.DRAFT, Delivery.PENDING, Delivery.SENDING):
                self._update(message, {"body": long_text.shortened(message.run, message.body)})
            return self._update(message, {"state": state, "error": error})

    def _model(self, row: dict[str, Any]) -> Message:
        return super()._model(row | {"body": long_text.whole(row["run"], row["body"])})

    def in_state(self, state: Delivery) -> list[Message]:
        return self._where("state = ? ORDER BY rowid", state)

    def any_undelivered(self) -> bool:
        return self._first("state IN (?, ?)", Delivery.PENDING, Delivery.SENDING) is not None

    def latest_to(self, channel: str) -> Message | None:
        return self._first("channel = ? ORDER BY rowid DESC", channel)

    def last_taken_by(self, channel: str) -> str | None:
        """The incident of the latest message that the channel took."""
        sent = self._first("state = ? AND channel = ? ORDER BY rowid DESC", Delivery.SENT, channel)
        return sent.incident if sent else None

    def lost_in(self, project: str) -> dict[str, str]:
        """The unread runs whose `notify` failed, each with the channels that it did not reach."""
        sql = """
            SELECT run, group_concat(channel, ', ') FROM messages JOIN runs ON runs.id = run
            WHERE project = ? AND unread AND kind IN ('notify', 'comment') AND state = 'failed'
            GROUP BY run
        """
        return {row[0]: row[1] for row in self.database.rows(sql, project)}

    def latest_push(self, run: Run) -> Message | None:
        """Return how the routine's last push went, before this run's."""
        runs = "SELECT id FROM runs WHERE project = ? AND routine = ? AND id != ?"
        condition = f"kind = 'push' AND run IN ({runs}) ORDER BY rowid DESC"
        return self._first(condition, run.project, run.routine, run.id)

    def of_run(self, run: str) -> list[Message]:
        return self._where("run = ? ORDER BY rowid", run)

    def of_each(self, runs: list[str]) -> dict[str, list[Message]]:
        found: dict[str, list[Message]] = {run: [] for run in runs}
        listed = "run IN (SELECT value FROM json_each(?)) ORDER BY rowid"
        for message in self._each(listed, msgspec.json.encode(runs).decode()):
            found[message.run].append(message)
        return found


class ProposalChanges(TypedDict, total=False):
    base: str
    commits: tuple[str, ...]
    edited: bool
    pushed: str
    pull_request: str
    bases: tuple[str, ...]
    renamed_to: str
    shown: str
    fingerprint: str


class Proposals(Table[Proposal]):
    name = "proposals"
    key = ("id",)
    model = Proposal

    def update(self, proposal: Proposal, **changes: Unpack[ProposalChanges]) -> Proposal:
        return self._update(proposal, changes)

    def of_project(self, project: str) -> list[Proposal]:
        return self._where("project = ? ORDER BY rowid", project)

    def pending(self, project: str) -> list[Proposal]:
        return self._where("project = ? AND state = 'pending' ORDER BY updated_at", project)

    def of_routine(self, project: str, routine: str) -> list[Proposal]:
        return self._where("project = ? AND routine = ? ORDER BY rowid", project, routine)

    def with_pull_request(self) -> list[Proposal]:
        return self._where("state = 'pending' AND pull_request NOTNULL")

    def latest(self, project: str, routine: str, item: str) -> Proposal | None:
        condition = "project = ? AND routine = ? AND item = ? ORDER BY rowid DESC"
        return self._first(condition, project, routine, item)

    def pending_for(self, project: str, routine: str, item: str) -> Proposal | None:
        of_the_work = "project = ? AND routine = ? AND item = ?"
        condition = f"{of_the_work} AND state = 'pending' ORDER BY rowid DESC"
        return self._first(condition, project, routine, item)

    def rejected(self, project: str, routine: str, limit: int = -1) -> list[Proposal]:
        condition = "project = ? AND routine = ? AND state = ? ORDER BY updated_at DESC LIMIT ?"
        return self._where(condition, project, routine, Review.REJECTED, limit)


class FollowUpChanges(TypedDict, total=False):
    handled: tuple[str, ...]
    in_a_row: int
    stopped: bool
    auto_merge_due: bool
    trouble: str | None


class FollowUpRecords(Table[FollowUps]):
    name = "follow_ups"
    key = ("proposal",)
    model = FollowUps

    def of(self, proposal: Proposal) -> FollowUps:
        return self.get(proposal.id) or FollowUps(proposal.id)

    def update(self, proposal: Proposal, **changes: Unpack[FollowUpChanges]) -> None:
        with self.database.transaction():
            record = self.of(proposal)
            if msgspec.structs.replace(record, **changes) != record:
                self.add(record)
                self._update(record, changes)


class Items(Table[ItemRecord]):
    name = "items"
    key = ("project", "routine", "item")
    model = ItemRecord

    def update(self, item: ItemRecord, state: ItemState, failures: int) -> ItemRecord:
        return self._update(item, {"state": state, "failures": failures})

    def of_routine(self, project: str, routine: str) -> list[ItemRecord]:
        return self._where("project = ? AND routine = ? ORDER BY rowid", project, routine)


class Plans(Queries):
    """The plan of each running attempt, written with its claim."""

    def get(self, run_id: str) -> RunPlan | None:
        data = self.database.value("SELECT plan FROM plans WHERE run = ?", run_id)
        return msgspec.json.decode(data, type=RunPlan) if data else None

    def put(self, plan: RunPlan) -> None:
        sql = "INSERT OR REPLACE INTO plans VALUES (?, ?)"
        self.database.execute(sql, plan.run.id, as_json(plan))

    def remove(self, run_id: str) -> None:
        self.database.execute("DELETE FROM plans WHERE run = ?", run_id)

    def reseal(self) -> None:
        """Seal the secrets that rows hold in clear."""
        with self.database.transaction():
            for (data,) in list(self.database.rows("SELECT plan FROM plans")):
                plan = msgspec.json.decode(data, type=RunPlan)
                if sealed(plan) != plan:
                    self.put(plan)


class Mark(StrEnum):
    PAUSED = "paused"
    DAEMON_DISABLED = "daemon-disabled"
    AGENTS_FROM = "agents-from"
    ROSTER = "roster"
    ZONE = "zone"
    OPENED_PROJECT = "opened-project"
    GATE_FAULT = "gate-fault"
    ITEMS_LEFT = "items-left"
    WATCHED_FILES = "watched-files"
    SEEN_COMMIT = "seen-commit"
    REFUSED = "refused"
    GUIDANCE = "guidance"
    TOKEN_INODE = "token-inode"
    TEAM = "team"
    LOGS_COPIED = "logs-copied"
    SEALED_FOR = "sealed-for"  # the secrets that old rows were last searched for
    SHOWN = "shown"  # the grant that a person was last told `enable` would give
    PERSONAL = "personal"  # a personal routine has stored something under this name
    BEGUN_BY_PROJECT = "begun-by-project"  # the project's routine was the first to use this name
    RATE_LIMITED_UNTIL = "rate-limited-until"


# These hold names, the owner's own file, or a copy of what the remote has. All others hold text.
_WITHOUT_TEXT = (
    *(Mark.AGENTS_FROM, Mark.RATE_LIMITED_UNTIL, Mark.ZONE, Mark.OPENED_PROJECT, Mark.TOKEN_INODE),
    *(Mark.ROSTER, Mark.WATCHED_FILES, Mark.SEEN_COMMIT, Mark.SHOWN, Mark.SEALED_FOR, Mark.TEAM),
)


class RoutineKey(msgspec.Struct, frozen=True):
    project: str
    routine: str


Subject = Switch | Run | RoutineKey


class Marks(Queries):
    """Single values, for the whole user or for the routine of a switch or a run."""

    _BY_KEY = "project = ? AND routine = ? AND name = ?"

    def get(self, mark: Mark, kind: type[Value], of: Subject | None = None) -> Value | None:
        sql = f"SELECT value FROM marks WHERE {self._BY_KEY}"
        data = self.database.value(sql, *self._key(mark, of))
        return msgspec.json.decode(data, type=kind) if data else None

    def set(self, mark: Mark, value: object, of: Subject | None = None) -> None:
        """None removes it."""
        key = self._key(mark, of)
        if value is None:
            self.database.execute(f"DELETE FROM marks WHERE {self._BY_KEY}", *key)
        else:
            sql = "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)"
            encode = msgspec.json.encode if mark in _WITHOUT_TEXT else as_json
            self.database.execute(sql, *key, encode(value))

    def reseal(self) -> None:
        """Seal the secrets that rows hold in clear."""
        texts = f"SELECT * FROM marks WHERE name NOT IN ({', '.join('?' * len(_WITHOUT_TEXT))})"
        with self.database.transaction():
            for *key, data in list(self.database.rows(texts, *_WITHOUT_TEXT)):
                value = msgspec.json.decode(data)
                new = sealed_fields(value) if isinstance(value, dict) else sealed(value)
                if new != value:
                    sql = f"UPDATE marks SET value = ? WHERE {self._BY_KEY}"
                    self.database.execute(sql, msgspec.json.encode(new), *key)

    def remove_project(self, project: str) -> None:
        self.database.execute("DELETE FROM marks WHERE project = ?", project)

    @staticmethod
    def _key(mark: Mark, of: Subject | None) -> tuple[str, str, str]:
        return (of.project, of.routine, mark) if of else ("", "", mark)
