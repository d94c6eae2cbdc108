"""Making the row of a new run, and the queue that events wait in."""

import logging
from datetime import datetime

from msgspec.structs import replace

from routines_runner.models.records import Refusal
from routines_runner.models.routine import Approval, Routine
from routines_runner.models.runs import Request, Run, Status, Trigger
from routines_runner.models.switch import Switch
from routines_runner.scheduling.admission import read_routine
from routines_runner.scheduling.context import Context
from routines_runner.store.tables import Mark

QUEUE_LIMIT = 100
DEPTH_LIMIT = 10

_log = logging.getLogger(__name__)


def new_run(
    ctx: Context, name: str, trigger: Trigger, occurrence: str, due_at: datetime, request: Request
) -> Run:
    """A file that cannot be read still gets its run, which then says so."""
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
    return replace(run, **placement(run, routine)) if isinstance(routine, Routine) else run


def placement(run: Run, routine: Routine) -> dict[str, object]:
    """The fields that put a run in its place in the queue."""
    asks = routine.approval is Approval.REQUIRED and run.trigger.automatic
    return {
        "engine": routine.engine,
        "concurrency": routine.concurrency,
        "runs_on": routine.runs_on,
        "status": Status.WAITING if asks and not run.request.approved else Status.QUEUED,
    }


def room_in_queue(ctx: Context, name: str) -> int:
    unfinished = ctx.store.runs.unfinished(ctx.project.id, name)
    return QUEUE_LIMIT - sum(run.status is not Status.RUNNING for run in unfinished)


def queue_event(
    ctx: Context, switch: Switch, trigger: Trigger, occurrence: str, request: Request
) -> Run | Refusal:
    """An occurrence that was seen before gives the run that it got then."""
    run = new_run(ctx, switch.routine, trigger, occurrence, ctx.now, request)
    with ctx.store.transaction():
        if earlier := ctx.store.runs.twin(run):
            return earlier
        if request.depth > DEPTH_LIMIT:
            return refuse(ctx, switch, f"{DEPTH_LIMIT} runs in a row had each fired the next")
        if room_in_queue(ctx, switch.routine) <= 0:
            return refuse(ctx, switch, f"{QUEUE_LIMIT} runs were already queued")
        ctx.store.runs.add(run)
    return run


def refuse(ctx: Context, switch: Switch, cause: str) -> Refusal:
    earlier = ctx.store.marks.get(Mark.REFUSED, Refusal, switch)
    refusal = Refusal(earlier.count + 1 if earlier else 1, ctx.now, cause)
    ctx.store.marks.set(Mark.REFUSED, refusal, switch)
    _log.warning("%s: %s refused an event, as %s", ctx.project.path, switch.routine, cause)
    return refusal
