"""Single values that need no table of their own. They are stored in the table `marks`."""

from enum import StrEnum
from typing import TypeVar

import msgspec

from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.store.table import Queries, as_json
from routines_runner.system.hiding import sealed, sealed_fields

Value = TypeVar("Value")


class StateKey(StrEnum):
    PAUSED = "paused"
    DAEMON_DISABLED = "daemon-disabled"
    AGENTS_FROM = "agents-from"
    ALERT_TESTS = "alert-tests"
    ROSTER = "roster"
    ZONE = "zone"
    OPENED_PROJECT = "opened-project"
    GATE_FAULT = "gate-fault"
    GATE_OUTAGE = "gate-outage"
    ITEMS_LEFT = "items-left"
    LISTED = "listed"  # how far `for_each` has got
    WATCHED_FILES = "watched-files"
    SEEN_COMMIT = "seen-commit"
    REFUSED = "refused"
    GUIDANCE = "guidance"  # that runs get
    UNAPPROVED_GUIDANCE = "unapproved-guidance"  # the team's, while it differs from that
    TOKEN_INODE = "token-inode"
    TEAM = "team"
    FOLLOWED = "followed"  # the teammates' runs that a shared follower has heard of
    LOGS_COPIED = "logs-copied"
    SEALED_FOR = "sealed-for"  # the secrets that old rows were last searched for
    SHOWN = "shown"  # the grant that a person was last told `enable` would give
    MAY_START = "may-start"  # the digests of the routines that its actions start unasked
    PERSONAL = "personal"  # a personal routine has stored something under this name
    BEGUN_BY_PROJECT = "begun-by-project"  # the project's routine was the first to use this name
    RATE_LIMITED_UNTIL = "rate-limited-until"


# These hold names, the owner's own file, or a copy of what the remote has. All others hold text.
_WITHOUT_TEXT = (
    StateKey.AGENTS_FROM,
    StateKey.ALERT_TESTS,
    StateKey.RATE_LIMITED_UNTIL,
    StateKey.ZONE,
    StateKey.OPENED_PROJECT,
    StateKey.TOKEN_INODE,
    StateKey.ROSTER,
    StateKey.WATCHED_FILES,
    StateKey.SEEN_COMMIT,
    StateKey.LISTED,
    StateKey.SHOWN,
    StateKey.MAY_START,
    StateKey.SEALED_FOR,
    StateKey.TEAM,
    StateKey.FOLLOWED,
)


class RoutineKey(msgspec.Struct, frozen=True):
    project: str
    routine: str


Subject = Switch | Run | RoutineKey


class KeyValues(Queries):
    """Single values, for the whole user or for the routine of a switch or a run."""

    _BY_KEY = "project = ? AND routine = ? AND name = ?"

    def get(self, name: StateKey, kind: type[Value], of: Subject | None = None) -> Value | None:
        sql = f"SELECT value FROM marks WHERE {self._BY_KEY}"
        data = self.database.value(sql, *self._key(name, of))
        return msgspec.json.decode(data, type=kind) if data else None

    def set(self, name: StateKey, value: object, of: Subject | None = None) -> None:
        """Store the value. None removes it."""
        key = self._key(name, of)
        if value is None:
            self.database.execute(f"DELETE FROM marks WHERE {self._BY_KEY}", *key)
        else:
            sql = "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)"
            encode = msgspec.json.encode if name in _WITHOUT_TEXT else as_json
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
    def _key(name: StateKey, of: Subject | None) -> tuple[str, str, str]:
        if of is None:
            return "", "", name
        return of.project, of.routine, name
