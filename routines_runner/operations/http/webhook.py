"""Fire the routines that a delivery from GitHub's webhook matches."""

import logging

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.models.github import Topic
from routines_runner.store.context import Context
from routines_runner.system.text import hashed
from routines_runner.triggers import github
from routines_runner.triggers.http import TooManyError

_log = logging.getLogger(__name__)


class Receipt(Struct):
    """By routine. GitHub shows it beside the delivery."""

    fired: dict[str, str] = {}  # the run's id
    ignored: dict[str, str] = {}
    refused: dict[str, str] = {}


def deliver(ctx: Context, topic: str, delivery_id: str | None, body: bytes) -> Receipt:
    """A redelivery has the id of the first, and so fires only those that it missed."""
    receipt = Receipt()
    if topic not in [*Topic]:  # such as the ping that a new webhook gets
        return receipt
    event = github.read_event(Topic(topic), body)
    occurrence = hashed(delivery_id or body.decode(errors="replace"))
    request = github.request_for(event)
    for switch in ctx.store.switches.of_project(ctx.project.id):
        name, wanted = switch.routine, switch.armed.github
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
