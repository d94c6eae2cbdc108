"""Fire tokens, webhook secrets and logins."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from routines_runner.store.table import Table


class FireToken(Struct, frozen=True):
    id: str  # the routine's, in its URL
    project: str
    routine: str
    hash: str
    created_at: datetime


class Webhook(Struct, frozen=True):
    """A project's. Checking a signature takes the secret itself, so a hash would not do."""

    id: str
    project: str
    secret: str
    created_at: datetime


class LoginKind(StrEnum):
    LINK = "link"
    SESSION = "session"


class Login(Struct, frozen=True):
    hash: str
    kind: LoginKind
    expires_at: datetime


class Tokens(Table[FireToken]):
    name, key, model = "tokens", ("id",), FireToken

    def of_routine(self, project: str, routine: str) -> FireToken | None:
        return self._first("project = ? AND routine = ?", project, routine)

    def of_project(self, project: str) -> list[FireToken]:
        return self._where("project = ? ORDER BY routine", project)


class Webhooks(Table[Webhook]):
    name, key, model = "webhooks", ("id",), Webhook

    def of_project(self, project: str) -> Webhook | None:
        return self._first("project = ?", project)


class Logins(Table[Login]):
    name, key, model = "logins", ("hash",), Login

    def remove_expired(self, now: datetime) -> None:
        self.database.execute("DELETE FROM logins WHERE expires_at <= ?", now)
