"""Fire tokens, webhook secrets and logins.

A unique index allows one token for a routine and one secret for a project. A revoked one keeps its
row, so that it still displaces an older one that a move or a rename brings along.
"""

import os
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.store.table import Table

_OF_ROUTINE = "project = ? AND routine = ? COLLATE NOCASE"


class FireToken(Struct, frozen=True):
    id: str  # the routine's, in its URL
    project: str
    routine: str
    hash: str
    created_at: datetime  # or when it was revoked
    revoked: bool = False


class Webhook(Struct, frozen=True):
    """A project's webhook secret. It is not hashed, as checking a signature takes the secret."""

    id: str
    project: str
    secret: str
    created_at: datetime  # or when it was revoked
    revoked: bool = False


class LoginKind(StrEnum):
    LINK = "link"
    SESSION = "session"


class Login(Struct, frozen=True):
    hash: str
    kind: LoginKind
    expires_at: datetime


class Tokens(Table[FireToken]):
    name = "tokens"
    key = ("id",)
    model = FireToken

    def at_url(self, id: str) -> FireToken | None:
        return self._first("id = ? AND NOT revoked", id)

    def of_routine(self, project: str, routine: str) -> FireToken | None:
        return self._first(f"{_OF_ROUTINE} AND NOT revoked", project, routine)

    def of_project(self, project: str) -> list[FireToken]:
        return self._where("project = ? AND NOT revoked ORDER BY routine", project)

    def issue(self, token: FireToken) -> FireToken:
        """Store the token in place of the routine's last, whose id it takes to keep the URL."""
        with self.database.transaction():
            if last := self._first(_OF_ROUTINE, token.project, token.routine):
                token = replace(token, id=last.id)
            self.put(token)
        return token

    def revoke(self, token: FireToken, now: datetime) -> None:
        self._update(token, {"revoked": True, "hash": "", "created_at": now})

    def forget(self, project: str, routine: str) -> None:
        """Leave no trace of a deleted routine's token, as another routine may take its name."""
        self.database.execute(f"DELETE FROM tokens WHERE {_OF_ROUTINE}", project, routine)


class Webhooks(Table[Webhook]):
    name = "webhooks"
    key = ("id",)
    model = Webhook

    def at_url(self, id: str) -> Webhook | None:
        return self._first("id = ? AND NOT revoked", id)

    def of_project(self, project: str) -> Webhook | None:
        return self._first("project = ? AND NOT revoked", project)

    def issue(self, webhook: Webhook) -> Webhook:
        """Store the secret in place of the project's last, whose id it takes to keep the URL."""
        with self.database.transaction():
            if last := self._first("project = ?", webhook.project):
                webhook = replace(webhook, id=last.id)
            self.put(webhook)
        return webhook

    def revoke(self, webhook: Webhook, now: datetime) -> None:
        # Anyone could sign with an empty secret, so it gets one that nobody knows.
        unknown = os.urandom(32).hex()
        self._update(webhook, {"revoked": True, "secret": unknown, "created_at": now})


class Logins(Table[Login]):
    name = "logins"
    key = ("hash",)
    model = Login

    def remove_expired(self, now: datetime) -> None:
        self.database.execute("DELETE FROM logins WHERE expires_at <= ?", now)
