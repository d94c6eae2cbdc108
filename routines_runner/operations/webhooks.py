"""A delivery from a project's GitHub webhook, and the routines that it fires."""

import hmac
import logging
from datetime import datetime

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.models.github import Topic
from routines_runner.models.runs import Trigger
from routines_runner.operations import github_events
from routines_runner.operations.http_firing import (
    NotAuthenticatedError,
    TooManyError,
    queue_within_limit,
)
from routines_runner.operations.web_access import hashed
from routines_runner.scheduling.context import Context
from routines_runner.settings import Settings
from routines_runner.store.state import Store

_log = logging.getLogger(__name__)


class Receipt(Struct):
    """By routine. GitHub shows it beside the delivery."""

    fired: dict[str, str] = {}  # the run's id
    ignored: dict[str, str] = {}
    refused: dict[str, str] = {}


def authenticate(
    store: Store, settings: Settings, now: datetime, webhook_id: str, body: bytes, signature: str
) -> Context:
    webhook = store.webhooks.get(webhook_id)
    if webhook and (project := store.projects.get(webhook.project)):
        right = f"sha256={hmac.new(webhook.secret.encode(), body, 'sha256').hexdigest()}"
        if hmac.compare_digest(right.encode(), signature.encode()):
            return Context.of(store, project, settings, now)
    raise NotAuthenticatedError(
        "the signature or the webhook's id is wrong; "
        "use the URL and the secret that `routines token create --github` printed"
    )


def deliver(ctx: Context, topic: str, delivery_id: str | None, body: bytes) -> Receipt:
    """A redelivery has the id of the first, and so fires only those that it missed."""
    receipt = Receipt()
    if topic not in [*Topic]:  # such as the ping that a new webhook gets
        return receipt
    event = github_events.read_event(Topic(topic), body)
    occurrence = hashed(delivery_id or body.decode(errors="replace"))
    request = github_events.request_for(event)
    for switch in ctx.store.switches.of_project(ctx.project.id):
        name, wanted = switch.routine, switch.armed.github
        if wanted is None:
            continue
        if cause := github_events.objection(wanted, event):
            receipt.ignored[name] = cause
            continue
        try:
            run = queue_within_limit(ctx, name, Trigger.GITHUB, occurrence, request)
            receipt.fired[name] = run.id
        except UsageError as error:  # it is off
            receipt.ignored[name] = str(error)
        except TooManyError as error:
            receipt.refused[name] = str(error)
            _log.warning("%s: %s was refused: %s", ctx.project.path, event.name, error)
    return receipt
