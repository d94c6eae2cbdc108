"""The outbox's messages, sent and unsent."""

from typing import Any

import msgspec

from routines_runner.models.backoff import Backoff
from routines_runner.models.errands import Errand
from routines_runner.models.records import Delivery, Message
from routines_runner.store import long_text
from routines_runner.store.table import Table


class Messages(Table[Message]):
    name = "messages"
    key = ("incident", "channel")
    model = Message

    def update(
        self,
        message: Message,
        state: Delivery,
        error: str | None = None,
        *,
        is_in_doubt: bool = False,
    ) -> Message:
        with self.database.transaction():
            if state not in (Delivery.DRAFT, Delivery.PENDING, Delivery.SENDING):
                self._update(message, {"body": long_text.shortened(message.run, message.body)})
            changes = {"state": state, "error": error, "is_in_doubt": is_in_doubt}
            return self._update(message, changes)

    def set_backoff(self, message: Message, backoff: Backoff) -> Message:
        return self._update(message, {"backoff": backoff})

    def set_errand(self, message: Message, errand: Errand) -> Message:
        return self._update(message, {"errand": errand})

    def set_body(self, message: Message, body: str) -> Message:
        return self._update(message, {"body": body})

    def replace_incident(self, message: Message) -> None:
        """Store a message in place of all others about its incident."""
        with self.database.transaction():
            self.database.execute("DELETE FROM messages WHERE incident = ?", message.incident)
            self.add(message)

    def _model(self, row: dict[str, Any]) -> Message:
        return super()._model(row | {"body": long_text.whole(row["run"], row["body"])})

    def in_state(self, state: Delivery) -> list[Message]:
        return self._where("state = ? ORDER BY rowid", state)

    def pending_of(self, project: str, routine: str) -> list[Message]:
        of_routine = "SELECT 1 FROM runs WHERE id = run AND project = ? AND routine = ?"
        condition = f"state = 'pending' AND EXISTS ({of_routine}) ORDER BY rowid"
        return self._where(condition, project, routine)

    def open_errands(self, project: str, routine: str | None = None) -> list[Message]:
        """Return the requests for actions that are still open, oldest first."""
        condition = """
            state IN ('draft', 'pending', 'sending') AND kind = 'action' AND EXISTS (
                SELECT 1 FROM runs WHERE id = run AND project = ? AND routine = ifnull(?, routine)
            ) ORDER BY rowid
        """
        return self._where(condition, project, routine)

    def closed_errands(self, project: str, routine: str) -> list[Message]:
        condition = """
            state IN ('sent', 'denied') AND kind = 'action' AND EXISTS (
                SELECT 1 FROM runs WHERE id = run AND project = ? AND routine = ?
            )
        """
        return self._where(condition, project, routine)

    def waiting_in(self, project: str) -> dict[str, list[Message]]:
        """Map each routine to its drafts and actions in the inbox, those that have failed first."""
        sql = """
            SELECT messages.*, routine FROM messages CROSS JOIN runs ON id = run
            WHERE state IN ('draft', 'pending') AND project = ?
            AND (state = 'draft' OR (kind = 'action' AND error IS NOT NULL))
            ORDER BY error IS NULL, messages.rowid
        """
        waiting: dict[str, list[Message]] = {}
        for row in list(self.database.rows(sql, project)):
            waiting.setdefault(row["routine"], []).append(self._model(dict(row)))
        return waiting

    def any_undelivered(self) -> bool:
        return self._first("state IN (?, ?)", Delivery.PENDING, Delivery.SENDING) is not None

    def latest_to(self, channel: str) -> Message | None:
        return self._first("channel = ? ORDER BY rowid DESC", channel)

    def last_taken_by(self, channel: str) -> str | None:
        """Return the incident of the latest message that the channel took."""
        sent = self._first("state = ? AND channel = ? ORDER BY rowid DESC", Delivery.SENT, channel)
        return sent.incident if sent else None

    def lost_in(self, project: str) -> dict[str, list[Message]]:
        """Map each unread run to those of its `notify` messages that failed or are overdue."""
        condition = """
            run IN (SELECT id FROM runs WHERE project = ? AND unread)
            AND kind IN ('notify', 'comment') AND (
                state = 'failed' OR (state = 'pending' AND json_extract(backoff, '$.is_reported'))
            )
        """
        lost: dict[str, list[Message]] = {}
        for message in self._each(condition, project):
            lost.setdefault(message.run, []).append(message)
        return lost

    def of_run(self, run: str) -> list[Message]:
        return self._where("run = ? ORDER BY rowid", run)

    def of_each(self, runs: list[str]) -> dict[str, list[Message]]:
        found: dict[str, list[Message]] = {run: [] for run in runs}
        listed = "run IN (SELECT value FROM json_each(?)) ORDER BY rowid"
        for message in self._each(listed, msgspec.json.encode(runs).decode()):
            found[message.run].append(message)
        return found
