"""Who may reach the web server: a routine's token, a project's webhook, and the owner's login."""

import hmac
import logging
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.daemon import installation
from routines_runner.errors import RoutinesError, TooManyError, UsageError, command
from routines_runner.models.github import Topic
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.scheduling.end import switch_off
from routines_runner.settings import Settings, reload_settings
from routines_runner.store.context import Context
from routines_runner.store.credentials import FireToken, Login, LoginKind, Webhook
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.text import hashed
from routines_runner.triggers import github, http
from routines_runner.views.addresses import running_at, url_of
from routines_runner.views.lookup import routine_name
from routines_runner.views.report import Report

SESSION_LIFE = timedelta(days=30)
_LIFE = {LoginKind.LINK: timedelta(hours=1), LoginKind.SESSION: SESSION_LIFE}

_log = logging.getLogger(__name__)


class Issued(Struct, frozen=True):
    url: str
    token: str


class Listed(Struct, frozen=True):
    routine: str | None  # None for the project's webhook
    created_at: datetime
    url: str


def list_tokens(ctx: Context) -> list[Listed]:
    listed = [
        Listed(token.routine, token.created_at, url_of(ctx, token))
        for token in ctx.store.tokens.of_project(ctx.project.id)
    ]
    if webhook := ctx.store.webhooks.of_project(ctx.project.id):
        listed.append(Listed(None, webhook.created_at, url_of(ctx, webhook)))
    return listed


def create_token(ctx: Context, name: str) -> Report[Issued]:
    """Issue a routine's token. A second takes the place of the first, at the same URL."""
    require_a_person(ctx.store, "create a token")
    name = (ctx.library.automatic(name) or ctx.library.require(name)).name
    ctx = registered(ctx)
    secret = f"rt_{secrets.token_urlsafe(32)}"
    token = FireToken(_new_id("trig"), ctx.project.id, name, hashed(secret), ctx.now)
    with ctx.store.transaction():
        replaced = ctx.store.tokens.of_routine(ctx.project.id, name) is not None
        token = ctx.store.tokens.issue(token)
        _note_in_switch(ctx, name, has_token=True)
    lines = [_shown_once("token", replaced=replaced)]
    if not ctx.enabled_switch(name):
        lines.append(f"{name} is off, and fires only after {command('enable', name)}.")
    return Report(Issued(url_of(ctx, token), secret), lines + _unless_listening(ctx))


def revoke_token(ctx: Context, name: str) -> Report[None]:
    """End a routine's token, and switch the routine off if nothing else could fire it."""
    tokens = ctx.store.tokens
    token = tokens.of_routine(ctx.project.id, name)  # its file may be gone
    if token is None:
        token = tokens.of_routine(ctx.project.id, routine_name(ctx, name))
    if token is None:
        raise UsageError(f"{name} has no token; `routines token list` shows those that do")
    line = f"The token of {name} no longer works."
    with ctx.store.transaction():
        tokens.revoke(token, ctx.now)
        _note_in_switch(ctx, token.routine, has_token=False)
        switch = ctx.enabled_switch(token.routine)
        if switch and switch.armed.is_on_demand():
            switch_off(ctx, switch, OffReason.DISABLED)
            line += " Nothing else fires it, so it is now off."
    return Report(None, [line])


def create_webhook(ctx: Context) -> Report[Issued]:
    require_a_person(ctx.store, "create a webhook secret")
    ctx = registered(ctx)
    webhook = Webhook(_new_id("hook"), ctx.project.id, secrets.token_hex(32), ctx.now)
    replaced = ctx.store.webhooks.of_project(ctx.project.id) is not None
    webhook = ctx.store.webhooks.issue(webhook)
    lines = [
        _shown_once("secret", replaced=replaced),
        "Add both to the repository's webhooks, or pass them to `gh webhook forward`.",
    ]
    return Report(Issued(url_of(ctx, webhook), webhook.secret), lines + _unless_listening(ctx))


def revoke_webhook(ctx: Context) -> Report[None]:
    webhook = ctx.store.webhooks.of_project(ctx.project.id)
    if webhook is None:
        raise UsageError("this project has no webhook secret")
    ctx.store.webhooks.revoke(webhook, ctx.now)
    return Report(None, ["The webhook's secret no longer works."])


def _shown_once(noun: str, *, replaced: bool) -> str:
    line = f"The {noun} is not shown again."
    if replaced:
        line += " The one before no longer works."
    return line


def _unless_listening(ctx: Context) -> list[str]:
    if running_at() or ctx.settings.web.enabled:
        return []
    return ["Nothing listens yet: run `routines web`, or set `enabled = true` under [web]."]


def _new_id(kind: str) -> str:
    """Return a random id. One made from a name or a path would collide after a rename or a move."""
    return f"{kind}_{secrets.token_hex(12)}"


def _note_in_switch(ctx: Context, name: str, *, has_token: bool) -> None:
    """Record in the switch of a routine that is on whether a token fires it."""
    if switch := ctx.enabled_switch(name):
        ctx.store.switches.update(switch, armed=replace(switch.armed, api=has_token))


class NotAuthenticatedError(RoutinesError):
    pass


def by_token(
    store: Store, settings: Settings, now: datetime, routine_id: str, secret: str
) -> tuple[Context, str]:
    """Return the routine that the token is for. A wrong id is not told from a wrong token."""
    token = store.tokens.at_url(routine_id)
    if token and hmac.compare_digest(token.hash, hashed(secret)):
        ctx = Context.by_id(store, token.project, settings, now)
        if ctx:
            return ctx, token.routine
    raise NotAuthenticatedError(
        "the token or the routine's id is wrong; send `Authorization: Bearer TOKEN` "
        "to the URL that `routines token create` printed"
    )


def fire(ctx: Context, name: str, text: str | None, idempotency_key: str | None) -> Run:
    """Fire a routine that `by_token` has found. Reading the body may have taken a while."""
    return http.fire(ctx.at(clock.now()), name, text, idempotency_key)


def by_signature(
    store: Store, settings: Settings, now: datetime, webhook_id: str, body: bytes, signature: str
) -> Context:
    webhook = store.webhooks.at_url(webhook_id)
    if webhook and (project := store.projects.get(webhook.project)):
        right = f"sha256={hmac.new(webhook.secret.encode(), body, 'sha256').hexdigest()}"
        if hmac.compare_digest(right.encode(), signature.encode()):
            return Context.of(store, project, settings, now)
    raise NotAuthenticatedError(
        "the signature or the webhook's id is wrong; "
        "use the URL and the secret that `routines token create --github` printed"
    )


class Receipt(Struct):
    """By routine. GitHub shows it beside the delivery."""

    fired: dict[str, str] = {}  # the run's id
    ignored: dict[str, str] = {}
    refused: dict[str, str] = {}


def deliver(ctx: Context, topic: str, delivery_id: str | None, body: bytes) -> Receipt:
    """Fire the routines that a delivery matches. A redelivery fires only those it missed."""
    receipt = Receipt()
    if topic not in [*Topic]:  # such as the ping that a new webhook gets
        return receipt
    event = github.read_event(Topic(topic), body)
    occurrence = hashed(delivery_id or body.decode(errors="replace"))
    request = github.request_for(event)
    for switch in ctx.store.switches.of_project(ctx.project.id):
        name = switch.routine
        wanted = switch.armed.github
        if wanted is None:
            continue
        if cause := github.mismatch(wanted, event):
            receipt.ignored[name] = cause
            continue
        try:
            run = github.fire(ctx, name, occurrence, request)
            receipt.fired[name] = run.id
        except UsageError as error:  # it is off
            receipt.ignored[name] = str(error)
        except TooManyError as error:
            receipt.refused[name] = str(error)
            _log.warning("%s: %s was refused: %s", ctx.project.path, event.name, error)
    return receipt


def open_from(ctx: Context) -> None:
    """Note the project in which `routines web` was run, which a new routine then belongs to."""
    require_a_person(ctx.store, "log in to the web view")
    if ctx.project.git_dir or ctx.project.routines.is_dir():
        ctx.store.key_values.set(StateKey.OPENED_PROJECT, registered(ctx).project.id)


def login_link(store: Store, address: str, now: datetime) -> str:
    require_a_person(store, "log in to the web view")
    return f"{address}/login?token={_issue_login(store, LoginKind.LINK, now)}"


def log_in(store: Store, link_token: str, now: datetime) -> str | None:
    """Trade a link for a session. The link is spent, as it may stay in a browser's history."""
    with store.transaction():
        link = _valid_login(store, link_token, LoginKind.LINK, now)
        if link is None:
            return None
        store.logins.remove(link)
        return _issue_login(store, LoginKind.SESSION, now)


def is_logged_in(store: Store, session: str, now: datetime) -> bool:
    return _valid_login(store, session, LoginKind.SESSION, now) is not None


def log_out_everywhere(store: Store) -> None:
    with store.transaction():
        for login in store.logins.all():
            store.logins.remove(login)


def _issue_login(store: Store, kind: LoginKind, now: datetime) -> str:
    token = secrets.token_urlsafe(32)
    store.logins.remove_expired(now)
    store.logins.add(Login(hashed(token), kind, now + _LIFE[kind]))
    return token


def _valid_login(store: Store, token: str, kind: LoginKind, now: datetime) -> Login | None:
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
