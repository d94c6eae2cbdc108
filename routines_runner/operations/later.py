"""Runs for later, reminders and loops. All are ordinary runs of ordinary routines."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.cadence.parse import machine_zone
from routines_runner.cadence.spoken import parse_spoken
from routines_runner.daemon import control
from routines_runner.definition.generated import LOOP_PROMPT
from routines_runner.errors import UsageError
from routines_runner.models.grant import Grant
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, Trigger, new_run_id
from routines_runner.models.switch import Loop, Switch
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered, show_in_registry
from routines_runner.operations.switching import arm
from routines_runner.reports.channels import alert_channels
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.queueing import QUEUE_LIMIT, new_run, room_in_queue
from routines_runner.system import clock
from routines_runner.system.text import clean, one_line

LOOP_LIFE = timedelta(days=7)
_LONGEST_WHEN = 200
_FARTHEST = timedelta(days=3650)


def parse_when(text: str, now: datetime, zone: str | None = None) -> datetime:
    """A time to come, as people say it."""
    try:
        zone = zone or machine_zone()
    except ValueError:
        raise UsageError("this machine's time zone has no IANA name; set TZ to one") from None
    if len(text) > _LONGEST_WHEN:
        raise UsageError(
            f"a time may have {_LONGEST_WHEN} characters at most; write one like 'in 2h'"
        )
    text = one_line(text)
    try:
        moment = parse_spoken(text, now, zone)
    except ValueError as error:
        raise UsageError(f"'{text}' {error}") from None
    if moment - now > _FARTHEST:
        raise UsageError(f"'{text}' means {clock.stamp(moment)}, which is over 10 years away")
    if moment <= now:
        raise UsageError(f"'{text}' means {clock.stamp(moment)}, which has passed")
    return moment


def trigger_later(ctx: Context, routine: Routine, request: Request, at: datetime) -> Run:
    require_a_person(ctx.store, "set a run for later")
    ctx = registered(ctx)
    control.start()
    request = replace(request, search_path=os.environ.get("PATH"), allowed=Grant.of(routine))
    run = new_run(ctx, routine.name, Trigger.LATER, new_run_id(), at, request)
    with ctx.store.transaction():
        if room_in_queue(ctx, routine.name) <= 0:
            raise UsageError(f"{routine.name} has {QUEUE_LIMIT} runs queued; cancel some first")
        ctx.store.runs.add(run)
    show_in_registry(ctx)
    return run


def remind(ctx: Context, at: datetime, prompt: str, keys: Mapping[str, object]) -> Run:
    """Its answer goes to the inbox, and to the channels that get alerts."""
    require_a_person(ctx.store, "set a reminder")
    keys = {"notify": alert_channels(ctx.settings) or None, **keys}
    ctx, routine = _generate(ctx, "reminder", prompt, keys)
    return trigger_later(ctx, routine, Request(), at)


def start_loop(
    ctx: Context,
    interval: str | None,
    prompt: str | None,
    keys: Mapping[str, object],
    *,
    max_runs: int | None = None,
    session: str | None = None,
) -> Switch:
    """Its first run is now. The next iteration stands in for a retry."""
    require_a_person(ctx.store, "start a loop")
    keys = {"frequency": interval or "auto", "retries": 0, **keys}
    ctx, routine = _generate(ctx, "loop", LOOP_PROMPT if prompt is None else prompt, keys)
    control.start()
    loop = Loop(ctx.now + LOOP_LIFE, max_runs, session)
    switch, _ = arm(ctx.at(clock.now()), routine, routine.triggers, pin=False, loop=loop)
    show_in_registry(ctx)
    return switch


def _generate(
    ctx: Context, kind: str, prompt: str, keys: Mapping[str, object]
) -> tuple[Context, Routine]:
    if not prompt.strip():
        raise UsageError("the prompt is empty; say what the agent should do")
    ctx, name = registered(ctx), f"{kind}-{new_run_id()[:6]}"
    description = "Tend the current branch" if prompt == LOOP_PROMPT else one_line(prompt, 80)
    ctx.library.generated.write(name, {"description": description, **keys}, clean(prompt))
    ctx = ctx.at(ctx.now)
    definition = ctx.library.require(name)
    if definition.routine is None:
        ctx.library.generated.remove(name)
        raise UsageError("\n".join(problem.message for problem in definition.errors))
    return ctx, definition.routine
