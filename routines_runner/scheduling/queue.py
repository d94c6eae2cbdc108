"""Build a new run's row, and queue an event's run within the limits."""

import logging
from datetime import datetime

from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.kinds import kind_of
from routines_runner.messages import outbox, waiting
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Refusal
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import TRAITS, Trigger
from routines_runner.scheduling.decide import needs_approval
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.run_rows import RunChanges
from routines_runner.system import clock
from routines_runner.system.hiding import to_show

QUEUE_LIMIT = 100
DEPTH_LIMIT = 10

_log = logging.getLogger(__name__)


def new_run(
    ctx: Context, name: str, trigger: Trigger, occurrence: str, due_at: datetime, request: Request
) -> Run:
    """Build a run's row. A file that cannot be read still gets one, which fails later."""
    if not TRAITS[trigger].inherits:
        request = to_show(request)  # or a seal that was copied from somewhere would be opened
    if ctx.project.checkout and not TRAITS[trigger].automatic:
        request = replace(request, checkout=ctx.project.checkout)
    run = Run(
        project=ctx.project.id,
        routine=name,
        trigger=trigger,
        occurrence=occurrence,
        due_at=due_at,
        not_before=due_at,
        request=request,
    )
    routine = read_routine(ctx, name, trigger)
    if not isinstance(routine, Routine):
        return run
    status = Status.WAITING if needs_approval(run, routine) else Status.QUEUED
    return replace(run, status=status, **placement(ctx, run, routine))


def enqueue(ctx: Context, run: Run) -> None:
    """Store a new run, unless its occurrence has one. If it awaits approval, tell a person."""
    if ctx.store.runs.add(run) and run.status is Status.WAITING:
        waiting.alert_about_approval(ctx, run)


def placement(ctx: Context, run: Run, routine: Routine) -> RunChanges:
    """Return the fields of a run that `allocate` goes by."""
    choices = kind_of(run).choices(run, routine)
    choice = run.choice if run.attempts and run.choice in choices else choices[0]
    root = ctx.project.root
    own_logins = (name for name in routine.engines if ENGINES[name].has_own_login(routine, root))
    return RunChanges(
        engine=choice.engine,
        wanted_model=choice.model,
        choices=tuple(choices) if len(choices) > 1 else (),
        secrets=routine.secrets,
        own_logins=tuple(own_logins),
        concurrency=routine.concurrency,
        runs_on=routine.runs_on,
    )


def place_again(ctx: Context, routine: Routine) -> None:
    """Let the runs that wait for a hold use a model or a `fallback` that the file has gained."""
    for run in ctx.store.runs.unfinished(ctx.project.id, routine.name):
        if run.traits.automatic and run.status is Status.QUEUED:
            ctx.store.runs.update(run, **placement(ctx, run, routine))


def room_in_queue(ctx: Context, name: str) -> int:
    unfinished = ctx.store.runs.unfinished(ctx.project.id, name)
    return QUEUE_LIMIT - sum(run.status is not Status.RUNNING for run in unfinished)


def queue_event(
    ctx: Context, switch: Switch, trigger: Trigger, occurrence: str, request: Request
) -> Run | Refusal:
    """Queue an event's run. For an occurrence that was seen before, return its run."""
    run = new_run(ctx, switch.routine, trigger, occurrence, ctx.now, request)
    with ctx.store.transaction():
        if earlier := ctx.store.runs.twin(run):
            return earlier
        if request.depth > DEPTH_LIMIT:
            return _stop_chain(ctx, switch)
        if run.traits.is_limited and room_in_queue(ctx, switch.routine) <= 0:
            return refuse(ctx, switch, f"{QUEUE_LIMIT} runs were already queued")
        enqueue(ctx, run)
    return run


def _stop_chain(ctx: Context, switch: Switch) -> Refusal:
    """Refuse an event at the end of too long a chain of runs.

    Who made a commit or an edit is a guess, so a person hears of it, once a day.
    """
    cause = f"{DEPTH_LIMIT} runs in a row had each fired the next, or seemed to"
    for run in ctx.store.runs.history(switch.project, switch.routine, 1):
        incident = f"chain {run.project} {run.routine} {clock.start_of_day(ctx.now).isoformat()}"
        body = f"That is because {cause}. If it was no loop, run {switch.enable_again()}."
        outbox.alert(ctx, run, incident, f"{run.routine} refused an event", body)
    return refuse(ctx, switch, cause)


def refuse(ctx: Context, switch: Switch, cause: str) -> Refusal:
    earlier = ctx.store.key_values.get(StateKey.REFUSED, Refusal, switch)
    refusal = Refusal(earlier.count + 1 if earlier else 1, ctx.now, cause)
    ctx.store.key_values.set(StateKey.REFUSED, refusal, switch)
    _log.warning("%s: %s refused an event, as %s", ctx.project.path, switch.routine, cause)
    return refusal
