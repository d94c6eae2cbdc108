"""Queue a run for an HTTP request, within the hourly limit."""

import math
from datetime import timedelta

from routines_runner.errors import TooLargeError, TooManyError, UsageError, command
from routines_runner.models.records import Refusal
from routines_runner.models.runs import LONGEST_TEXT, Request, Run, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import new_run, queue_event, refuse
from routines_runner.store.context import Context
from routines_runner.system.text import clean, hashed

_HOUR = timedelta(hours=1)
_QUEUE_RETRY_SECONDS = 60


def fire(ctx: Context, name: str, text: str | None, idempotency_key: str | None = None) -> Run:
    if text and len(text) > LONGEST_TEXT:
        raise TooLargeError(f"`text` may have {LONGEST_TEXT:,} characters at most")
    occurrence = hashed(idempotency_key) if idempotency_key else new_run_id()
    request = Request(payload=clean(text) if text else None)
    return queue_within_limit(ctx, name, Trigger.API, occurrence, request)


def queue_within_limit(
    ctx: Context, name: str, trigger: Trigger, occurrence: str, request: Request
) -> Run:
    """Queue the run. A repeated request gets the earlier run, and counts toward no limit."""
    # This reads the routine's file, which should not be done under the write lock.
    run = new_run(ctx, name, trigger, occurrence, ctx.now, request)
    with ctx.store.transaction():
        if earlier := ctx.store.runs.twin(run):
            return earlier
        switch = ctx.enabled_switch(name)
        if switch is None:
            raise UsageError(f"{name} is off; switch it on with {command('enable', name)}")
        wait = _seconds_until_allowed(ctx, name, trigger)
        if wait:
            limit = f"{ctx.settings.web.fires_per_hour} fires for the hour"
            cause = f"it has had its {limit} (`fires_per_hour` under [web] in config.toml)"
            queued: Run | Refusal = refuse(ctx, switch, cause)
        else:
            queued = queue_event(ctx, switch, trigger, occurrence, request)
    if isinstance(queued, Refusal):
        message = f"{name} was not fired, as {queued.message}"
        raise TooManyError(message, wait or _QUEUE_RETRY_SECONDS)
    return queued


def _seconds_until_allowed(ctx: Context, name: str, trigger: Trigger) -> int:
    """Return how long it is until the hourly limit allows another run, or 0 if it does now."""
    limit = ctx.settings.web.fires_per_hour
    hour_ago = ctx.now - _HOUR
    newest_first = ctx.store.activity.fired_since(ctx.project.id, name, trigger, hour_ago)
    if len(newest_first) < limit:
        return 0
    seconds = newest_first[limit - 1] - hour_ago.timestamp()
    return max(math.ceil(seconds), 1)
