"""Runs for later, reminders and loops. All are ordinary runs of ordinary routines."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from routines_runner.daemon import control
from routines_runner.definition.generated import LOOP_PROMPT
from routines_runner.errors import UsageError
from routines_runner.messages.channels import alert_channels
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.switch import Loop, Switch
from routines_runner.operations import namesakes
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.operations.switches import arm
from routines_runner.scheduling.registry import refresh as show_in_registry
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.hiding import sealed
from routines_runner.system.text import clean, one_line
from routines_runner.triggers.later import queue_later

LOOP_LIFE = timedelta(days=7)


def trigger_later(ctx: Context, routine: Routine, request: Request, at: datetime) -> Run:
    require_a_person(ctx.store, "set a run for later")
    ctx = registered(ctx)
    namesakes.use_name(ctx, routine)
    control.start()
    run = queue_later(ctx, routine, request, at)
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
    description = "Tend the current branch"
    if prompt != LOOP_PROMPT:
        prompt = sealed(clean(prompt))
        description = one_line(prompt, 80)
    ctx.library.generated.write(name, {"description": description, **keys}, prompt)
    ctx = ctx.at(ctx.now)
    definition = ctx.library.require(name)
    if definition.routine is None:
        ctx.library.generated.remove(name)
        raise UsageError("\n".join(problem.message for problem in definition.errors))
    return ctx, definition.routine
