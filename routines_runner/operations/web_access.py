"""Where the web view is, and logging in to it. Only hashes of logins are stored."""

import secrets
from collections.abc import Callable
from datetime import datetime, timedelta

from routines_runner.daemon import installation
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.settings import Settings, reload_settings
from routines_runner.store.context import Context
from routines_runner.store.credentials import Login, LoginKind
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from routines_runner.system.text import hashed

SESSION_LIFE = timedelta(days=30)
LIFE = {LoginKind.LINK: timedelta(hours=1), LoginKind.SESSION: SESSION_LIFE}


def open_from(ctx: Context) -> None:
    """Note the project in which `routines web` was run, which a new routine then belongs to."""
    require_a_person(ctx.store, "log in to the web view")
    if ctx.project.git_dir or ctx.project.routines.is_dir():
        ctx.store.key_values.set(StateKey.OPENED_PROJECT, registered(ctx).project.id)


def login_link(store: Store, address: str, now: datetime) -> str:
    require_a_person(store, "log in to the web view")
    return f"{address}/login?token={_issue(store, LoginKind.LINK, now)}"


def log_in(store: Store, link_token: str, now: datetime) -> str | None:
    """Trade a link for a session. The link is spent, as it may stay in a browser's history."""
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


def watch_for_successor(store: Store, settings: Settings) -> Callable[[], bool]:
    """Return a test of whether a view that has lost its daemon should go on serving."""
    installed = installation.fingerprint()

    def is_wanted() -> bool:
        if daemon_ipc.daemon_runs():  # which starts a view of its own
            return False
        if store.database.is_displaced() or installation.fingerprint() != installed:
            return False
        return reload_settings(settings).web.enabled

    return is_wanted
