"""Fire tokens, webhook secrets and logins."""

from datetime import datetime

from routines_runner.models.credentials import FireToken, Login, Webhook
from routines_runner.store.table import Table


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
