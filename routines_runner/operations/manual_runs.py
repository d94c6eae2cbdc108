"""Run a routine now, or cancel a run."""

import time
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError, command, did_you_mean
from routines_runner.models.outcomes import Status, cancelled
from routines_runner.models.routine import Routine
from routines_runner.models.runs import LONGEST_TEXT, Request, Run, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.operations import namesakes
from routines_runner.operations.authority import enclosing_run, inside_a_run
from routines_runner.operations.projects import registered
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.claim import start_ready
from routines_runner.scheduling.end import end_run
from routines_runner.scheduling.queue import DEPTH_LIMIT, new_run
from routines_runner.store.context import Context
from routines_runner.supervisor import recovery
from routines_runner.supervisor.caller import Caller, is_over
from routines_runner.supervisor.launch import launch
from routines_runner.system import paths
from routines_runner.system.text import clean
from routines_runner.views.logs import next_to_end
from routines_runner.views.lookup import context_of, routine_name

_POLL_SECONDS = 0.1


def make_request(
    routine: Routine, inputs: Mapping[str, str], text: str | None = None, *, force: bool = False
) -> Request:
    for name in inputs.keys() - routine.inputs.keys():
        known = (
            f"; it has {', '.join(routine.inputs)}" if routine.inputs else "; add it to `inputs`"
        )
        hint = did_you_mean(name, routine.inputs) or known
        raise UsageError(f"{routine.name} has no input '{name}'{hint}")
    if any(len(value) > LONGEST_TEXT for value in (text or "", *inputs.values())):
        raise UsageError(f"a text or an input may have {LONGEST_TEXT:,} characters at most")
    values = {name: clean(value) for name, value in inputs.items()}
    return Request(inputs=values, payload=clean(text) if text else None, force=force)


def queue_manual(ctx: Context, routine: Routine, request: Request, caller: Caller) -> Run:
    """`ctx` must be registered. The caller then attends the run, or detaches."""
    if (cause := enclosing_run(ctx.store)) and not cause.kind.is_real:
        raise UsageError(f"this is inside a try, which must not start a real run of {routine.name}")
    run = new_run(ctx, routine.name, Trigger.MANUAL, new_run_id(), ctx.now, nested(ctx, request))
    return queue_for_caller(ctx, run, caller)


def nested(ctx: Context, request: Request) -> Request:
    """The request, one deeper than the run that makes it."""
    if cause := enclosing_run(ctx.store):
        request = replace(request, depth=cause.request.depth + 1)
    if request.depth > DEPTH_LIMIT:
        raise UsageError(f"{DEPTH_LIMIT} runs in a row have each started the next; no more may")
    return request


def queue_for_caller(ctx: Context, run: Run, caller: Caller) -> Run:
    if routine := ctx.library.require(run.routine).routine:
        namesakes.use_name(ctx, routine)
    if run.runs_on:
        reach_the_fleet(ctx)
    run = replace(run, caller=caller.name)
    ctx.store.runs.add(run)
    return run


def reach_the_fleet(ctx: Context) -> None:
    """Check that a fleet is set up, and start the daemon, which hands runs to it."""
    if ctx.settings.fleet is None:
        raise UsageError(f"`runs_on` needs [fleet] in {paths.config_file()}")
    if not inside_a_run(ctx.store):
        from routines_runner.daemon import control  # which every other `trigger` can do without

        control.start()


def trigger_detached(ctx: Context, routine: Routine, request: Request) -> Run:
    ctx = registered(ctx)
    return detached(ctx, lambda caller: queue_manual(ctx, routine, request, caller))


def detached(ctx: Context, queue: Callable[[Caller], Run]) -> Run:
    """Queue a run, start it if it can start, and leave it to a background process."""
    with Caller.open() as caller:
        run = queue(caller)
        start_ready(ctx, launch, caller.name)
        caller.detach()
    return ctx.store.runs.fresh(run)


def cancel(ctx: Context, name_or_run: str) -> list[Run]:
    """Cancel one run, or all of a routine's. One that runs is only asked to stop."""
    if run := ctx.store.runs.get(name_or_run):
        if run.ended:
            raise UsageError(f"run {run.id} has already ended: {run.verdict}")
        return cancel_runs(context_of(ctx, run), [run])
    runs, whose = ctx.store.runs, (ctx.project.id, routine_name(ctx, name_or_run))
    tries = runs.matching(*whose, (Status.QUEUED, Status.RUNNING), None, tries=True)
    return cancel_runs(ctx, [*runs.unfinished(*whose), *tries])


def cancel_runs(ctx: Context, runs: list[Run]) -> list[Run]:
    with ctx.store.transaction():
        for run in map(ctx.store.runs.fresh, runs):
            if run.status is Status.RUNNING:
                ctx.store.runs.update(run, cancelling=True)
                AttemptFolder(run).ask_to_cancel()
            elif not run.ended:
                when = "its next attempt" if run.attempts else "it started"
                end_run(ctx, run, cancelled(None, f"Cancelled before {when}."))
    if ctx.settings.fleet and any(run.worker for run in runs):
        reach_the_fleet(ctx)
    recovery.recover_all(ctx.store, ctx.settings)
    return [ctx.store.runs.fresh(run) for run in runs]


def run_with_answer(ctx: Context, name_or_run: str, *, wait: bool = False) -> Run:
    """A run that has ended, by its id, or a routine's latest. The answer outlasts the log."""
    runs = ctx.store.runs
    run = runs.get(name_or_run)
    if run is None:
        name = routine_name(ctx, name_or_run)
        run = (next_to_end(ctx, name) if wait else None) or runs.last_completed(
            ctx.project.id, name
        )
        if run is None:
            raise UsageError(f"{name} has no answer yet; {command('trigger', name)} runs it now")
    if wait:
        *_, run = follow(ctx, run)
    if not run.ended:
        raise RoutinesError(f"run {run.id} is still {run.status}; add -f to wait for its answer")
    return run


def follow(ctx: Context, run: Run) -> Iterator[Run]:
    """Gives the run again and again until it is over."""
    while True:
        recovery.recover_all(ctx.store, ctx.settings)
        run = ctx.store.runs.fresh(run)
        over = is_over(run)
        yield run
        if over:
            return
        time.sleep(_POLL_SECONDS)
