"""Find the routine or project that a request's credential is for."""

import hmac
from datetime import datetime

from routines_runner.errors import RoutinesError
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system.text import hashed


class NotAuthenticatedError(RoutinesError):
    pass


def by_token(
    store: Store, settings: Settings, now: datetime, routine_id: str, secret: str
) -> tuple[Context, str]:
    """The routine that the token is for. A wrong id is not told from a wrong token."""
    token = store.tokens.at_url(routine_id)
    project = token and store.projects.get(token.project)
    if not (token and project and hmac.compare_digest(token.hash, hashed(secret))):
        raise NotAuthenticatedError(
            "the token or the routine's id is wrong; send `Authorization: Bearer TOKEN` "
            "to the URL that `routines token create` printed"
        )
    return Context.of(store, project, settings, now), token.routine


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
