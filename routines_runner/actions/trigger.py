"""`trigger`: queue a run of another routine, with the request as its item."""

from collections.abc import Iterator
from datetime import timedelta

from routines_runner.actions.job import Job
from routines_runner.definition.grants import grant_for
from routines_runner.errors import RoutinesError
from routines_runner.models.actions import Send, StartRoutine
from routines_runner.models.routine import Approval, Routine
from routines_runner.models.runs import Item, Request
from routines_runner.models.steps import Action, Line, Step
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import (
    DEPTH_LIMIT,
    QUEUE_LIMIT,
    enqueue,
    new_run,
    room_in_queue,
)
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey


def start(action: StartRoutine, job: Job) -> Line:
    """Queue the run, unless an earlier try has. A person's word ends any chain that led to it."""
    ctx = job.ctx
    target = ctx.library.require(action.trigger).valid()
    is_accepted = job.message.action.is_accepted
    request = Request(
        item=_item(job, target),
        screened=True,
        depth=0 if is_accepted else job.run.request.depth + 1,
        search_path=job.environment()["PATH"],
        allowed=grant_for(target),
    )
    run = new_run(ctx, target.name, Trigger.ACTION, job.message.incident, ctx.now, request)
    with ctx.store.transaction():
        if earlier := ctx.store.runs.twin(run):
            return f"Run {earlier.id} of {target.name} has it."
        if room_in_queue(ctx, target.name) <= 0:
            raise RoutinesError(f"{target.name} has {QUEUE_LIMIT} runs queued")
        if not is_accepted and (cause := next(_reasons_to_ask(job, target), None)):
            raise RoutinesError(cause)
        enqueue(ctx, run)
    queued = f"Run {run.id} of {target.name} is queued, and its result will be in the inbox"
    return Step(queued, "{} follows it", Action.FOLLOW, run.id, target.name)


def note_targets(ctx: Context, switch: Switch, routine: Routine) -> None:
    """Record, as a routine is enabled, the versions of those that it may start with no person."""
    digests = []
    for action in routine.actions.values():
        if isinstance(action, StartRoutine) and action.send is Send.AUTO:
            target = ctx.library.routine_on_disk(action.trigger)
            if target:
                digests.append(target.digest)
    ctx.store.key_values.set(StateKey.MAY_START, digests or None, switch)


def _item(job: Job, target: Routine) -> Item:
    request = job.request
    args = [f"{name}: {value}" for name, value in request.args.items()]
    heading = "\n".join([request.heading, *args])
    item_id = request.key
    is_about_its_own_item = item_id == job.run.item_id  # which means the same to both routines
    if not is_about_its_own_item and _is_taken(job.ctx, target, item_id):
        item_id = f"{job.run.routine}-{request.name}-{request.key}"
    return Item(item_id, f"{heading}\n\n{job.message.body}".strip())


def _is_taken(ctx: Context, target: Routine, item_id: str) -> bool:
    """Whether the target has other work under that id, such as another routine's finding."""
    project = ctx.project.id
    if ctx.store.proposals.pending_for(project, target.name, item_id):
        return True
    return any(run.item_id == item_id for run in ctx.store.runs.unfinished(project, target.name))


def _reasons_to_ask(job: Job, target: Routine) -> Iterator[str]:
    """Yield what keeps the run from starting with no person's word."""
    ctx = job.ctx
    asker = job.run
    if asker.request.depth >= DEPTH_LIMIT:
        yield f"{DEPTH_LIMIT} runs in a row had each fired the next"
    an_hour_ago = ctx.now - timedelta(hours=1)
    started = ctx.store.runs.count_fired(ctx.project.id, Trigger.ACTION, an_hour_ago)
    if started >= ctx.settings.max_events_per_hour:
        yield "actions have started as many runs in an hour as `max_events_per_hour` allows"
    if target.approval is Approval.REQUIRED:
        yield f"{target.name} has `approval: required`"
    switch = ctx.switch(target.name)
    if switch and not switch.enabled:
        yield f"{target.name} is switched off"
    approved = ctx.store.key_values.get(StateKey.MAY_START, list[str], asker) or []
    if not asker.caller and target.digest not in approved:
        yield f"enabling {asker.routine} has not approved {target.name} as it is now"
