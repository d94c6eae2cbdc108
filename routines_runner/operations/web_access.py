"""Where the web view is, and logging in to it. Only hashes of logins are stored."""

import secrets
from datetime import datetime, timedelta
from pathlib import Path

from routines_runner.operations.authority import require_a_person
from routines_runner.settings import Web
from routines_runner.store.context import Context
from routines_runner.store.credentials import Login, LoginKind
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark
from routines_runner.system import locks, paths
from routines_runner.system.text import hashed

LIFE = {LoginKind.LINK: timedelta(hours=1), LoginKind.SESSION: timedelta(days=30)}
EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def lock_file() -> Path:
    """The server holds it, and writes its address in it."""
    return paths.state_folder() / "web.lock"


def running_at() -> str | None:
    return (lock_file().read_text() or None) if locks.is_locked(lock_file()) else None


def address_of(host: str, port: int) -> str:
    host = EVERY_INTERFACE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def address_for_callers(web: Web) -> str:
    return (web.public_url or running_at() or address_of(web.host, web.port)).rstrip("/")


def login_link(store: Store, address: str, now: datetime) -> str:
    require_a_person(store, "log in to the web view")
    return f"{address}/login?token={_issue(store, LoginKind.LINK, now)}"


def log_in(store: Store, link_token: str, now: datetime) -> str | None:
    """A session for a link, which is then spent: it may stay in a history or a process list."""
    with store.transaction():
        link = _valid(store, link_token, LoginKind.LINK, now)
        if link is None:
            return None
        store.logins.remove(link)
        return _issue(store, LoginKind.SESSION, now)


def is_logged_in(store: Store, session: str, now: datetime) -> bool:
    return _valid(store, session, LoginKind.SESSION, now) is not None


def log_out_everywhere(store: Store) -> None:
    with store.transaction():
        for login in store.logins.all():
            store.logins.remove(login)


def _issue(store: Store, kind: LoginKind, now: datetime) -> str:
    token = secrets.token_urlsafe(32)
    store.logins.remove_expired(now)
    store.logins.add(Login(hashed(token), kind, now + LIFE[kind]))
    return token


def _valid(store: Store, token: str, kind: LoginKind, now: datetime) -> Login | None:
    login = store.logins.get(hashed(token))
    return login if login and login.kind is kind and login.expires_at > now else None


def remember(ctx: Context) -> None:
    """Note the project in which `routines web` was run."""
    ctx.store.marks.set(Mark.OPENED_PROJECT, ctx.project.id)
