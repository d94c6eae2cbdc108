"""Runs for later, reminders and loops. All are ordinary runs of ordinary routines."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.cadence.words import describe
from routines_runner.daemon import control
from routines_runner.definition.generated import LOOP_PROMPT
from routines_runner.errors import UsageError, command
from routines_runner.messages.channels import alert_channels
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.switch import Loop, Switch
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming import namesakes
from routines_runner.operations.switches import arm
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.hiding import sealed
from routines_runner.system.text import clean, counted, one_line
from routines_runner.triggers.later import parse_when, queue_later
from routines_runner.views.descriptions import powers
from routines_runner.views.report import Action, Report, Step
from routines_runner.views.times import moment

LOOP_LIFE = timedelta(days=7)


def trigger_later(ctx: Context, routine: Routine, request: Request, at: datetime) -> Report[Run]:
    require_a_person(ctx.store, "set a run for later")
    ctx = registered(ctx)
    namesakes.use_name(ctx, routine)
    control.start()
    run = queue_later(ctx, routine, request, at)
    planned = f"{run.routine} runs on {moment(run.due_at, ctx.now)}"
    return Report(run, [Step(planned, "{} takes that back", Action.CANCEL, run.id)])


def remind(ctx: Context, when: str, prompt: str, keys: Mapping[str, object]) -> Report[Run]:
    """Run a prompt once. Its answer goes to the inbox, and to the channels that get alerts."""
    at = parse_when(when, ctx.now)
    require_a_person(ctx.store, "set a reminder")
    keys = {"notify": alert_channels(ctx.settings) or None, **keys}
    ctx, routine = _generate(ctx, "reminder", prompt, keys)
    report = trigger_later(ctx, routine, Request(), at)
    return replace(report, lines=[*report.lines, " ".join(powers(ctx.project, routine))])


def start_loop(
    ctx: Context,
    interval: str | None,
    prompt: str | None,
    keys: Mapping[str, object],
    *,
    max_runs: int | None = None,
    session: str | None = None,
) -> Report[Switch]:
    """Repeat a prompt, starting now. A run is not retried, as the next stands in for that."""
    require_a_person(ctx.store, "start a loop")
    keys = {"frequency": interval or "auto", "retries": 0, **keys}
    ctx, routine = _generate(ctx, "loop", LOOP_PROMPT if prompt is None else prompt, keys)
    control.start()
    loop = Loop(ctx.now + LOOP_LIFE, max_runs, session)
    switch, _ = arm(ctx.at(clock.now()), routine, routine.triggers, pin=False, loop=loop)
    end = clock.stamp(loop.expires_at)
    if max_runs:
        end += f", after {counted(max_runs, 'run')}"
    lines = [
        f"{routine.name} runs now, and then {describe(switch.armed.cadence)}.",
        " ".join(powers(ctx.project, routine)),
        f"It ends on {end}, or with {command('disable', routine.name)}.",
    ]
    return Report(switch, lines)


def _generate(
    ctx: Context, prefix: str, prompt: str, keys: Mapping[str, object]
) -> tuple[Context, Routine]:
    """Write a routine's file in the state folder. Return the routine, and a context that has it."""
    if not prompt.strip():
        raise UsageError("the prompt is empty; say what the agent should do")
    ctx = registered(ctx)
    name = f"{prefix}-{new_run_id()[:6]}"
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
