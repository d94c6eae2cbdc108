"""Run a routine now, follow a run, or cancel one."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError, command, did_you_mean
from routines_runner.executors import executor_of
from routines_runner.executors.base import Executor
from routines_runner.kinds import kind_of
from routines_runner.models.outcomes import Status, cancelled
from routines_runner.models.routine import Routine
from routines_runner.models.runs import LONGEST_TEXT, Request, Run, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.operations.authority import enclosing_run, inside_a_run
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming import namesakes
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.claim import start_ready
from routines_runner.scheduling.end import end_run
from routines_runner.scheduling.queue import DEPTH_LIMIT, new_run
from routines_runner.store.context import Context
from routines_runner.supervisor import recovery
from routines_runner.supervisor.caller import Caller, attend, is_over
from routines_runner.supervisor.launch import launch
from routines_runner.system.text import clean
from routines_runner.views import runs as run_views
from routines_runner.views.logs import next_to_end
from routines_runner.views.lookup import context_of, require_file, routine_name, run_by_id
from routines_runner.views.report import Action, Report, Step

_POLL_SECONDS = 0.1
Queue = Callable[[Caller], Run]  # stores a run, which that caller must then start


class TriggerOptions(Struct, frozen=True):
    inputs: Mapping[str, str] = {}
    text: str | None = None
    force: bool = False


class Order(Struct, frozen=True):
    """A manual run that has been checked, and is not queued yet."""

    routine: Routine
    request: Request


def check_order(ctx: Context, name: str, options: TriggerOptions) -> Report[Order]:
    """Check the file and the options. This changes nothing."""
    definition = require_file(ctx, name)
    routine = definition.valid()
    request = make_request(routine, options.inputs, options.text, force=options.force)
    warnings = [str(problem) for problem in definition.problems]
    return Report(Order(routine, request), warnings=warnings)


def prepare(ctx: Context, name: str, options: TriggerOptions) -> Report[Order]:
    """Check a manual run, and move a personal namesake out of its way."""
    checked = check_order(ctx, name, options)
    if checked.result.routine.max_pending:  # which must not count those merged by hand
        refresh_proposals(ctx, checked.result.routine.name)
    if set_aside := namesakes.make_way(ctx, checked.result.routine):
        return replace(checked, warnings=[*checked.warnings, set_aside])
    return checked


def trigger(
    ctx: Context, name: str, options: TriggerOptions, when: str | None = None
) -> Report[Run]:
    """Run a routine in the background: now, or at a time that is given in words."""
    prepared = prepare(ctx, name, options)
    order = prepared.result
    if when is None:
        ctx = registered(ctx)
        queue = partial(queue_manual, ctx, order.routine, order.request)
        report = started(detached(ctx, queue))
    else:
        # These would slow every other `trigger`.
        from routines_runner.operations.later import trigger_later
        from routines_runner.triggers.later import parse_when

        report = trigger_later(ctx, order.routine, order.request, parse_when(when, ctx.now))
    return replace(report, warnings=prepared.warnings)


def started(run: Run) -> Report[Run]:
    """Report a run that was left to a background process."""
    step = Step(f"Run {run.id} is {run.verdict}", "follow it with {}", Action.FOLLOW, run.id)
    return Report(run, [step])


def make_request(
    routine: Routine, inputs: Mapping[str, str], text: str | None = None, *, force: bool = False
) -> Request:
    for name in inputs.keys() - routine.inputs.keys():
        hint = "; add it to `inputs`"
        if routine.inputs:
            hint = did_you_mean(name, routine.inputs) or f"; it has {', '.join(routine.inputs)}"
        raise UsageError(f"{routine.name} has no input '{name}'{hint}")
    if any(len(value) > LONGEST_TEXT for value in (text or "", *inputs.values())):
        raise UsageError(f"a text or an input may have {LONGEST_TEXT:,} characters at most")
    values = {name: clean(value) for name, value in inputs.items()}
    return Request(inputs=values, payload=clean(text) if text else None, force=force)


def queue_manual(ctx: Context, routine: Routine, request: Request, caller: Caller) -> Run:
    """Queue a run in a registered project. The caller then attends it, or detaches."""
    if cause := enclosing_run(ctx.store):
        kind_of(cause).check_nested_run(routine.name)
    run = new_run(ctx, routine.name, Trigger.MANUAL, new_run_id(), ctx.now, nested(ctx, request))
    return queue_for_caller(ctx, run, caller)


def nested(ctx: Context, request: Request) -> Request:
    """Return the request, one deeper than the run that makes it."""
    if cause := enclosing_run(ctx.store):
        request = replace(request, depth=cause.request.depth + 1)
    if request.depth > DEPTH_LIMIT:
        raise UsageError(f"{DEPTH_LIMIT} runs in a row have each started the next; no more may")
    return request


def queue_for_caller(ctx: Context, run: Run, caller: Caller) -> Run:
    if routine := ctx.library.require(run.routine).routine:
        namesakes.use_name(ctx, routine)
    reach_executor(ctx, run)
    run = replace(run, caller=caller.name)
    ctx.store.runs.add(run)
    return run


def reach_executor(ctx: Context, work: Run | Routine) -> None:
    """Check that the work can run from here, and start the daemon if it depends on that."""
    executor = executor_of(work)
    executor.check_settings(ctx.settings)
    _start_daemon_for(ctx, executor)


def _start_daemon_for(ctx: Context, executor: Executor) -> None:
    if executor.needs_the_daemon(ctx.settings) and not inside_a_run(ctx.store):
        from routines_runner.daemon import control  # which every other `trigger` can do without

        control.start()


def detached(ctx: Context, queue: Queue) -> Run:
    """Queue a run, start it if it can start, and leave it to a background process."""
    with Caller.open() as caller:
        run = queue(caller)
        start_ready(ctx, launch, caller.name)
        caller.detach()
    return ctx.store.runs.fresh(run)


def attended(
    ctx: Context, queue: Queue, show: Callable[[list[Run]], None], stop: Event
) -> list[Run]:
    """Queue runs and start them from this process. Show them until all are over, and return them.

    Setting `stop` cancels them.
    """
    with Caller.open() as caller:
        queue(caller)
        for runs in attend(ctx, caller.name):
            if stop.is_set():
                cancel_runs(ctx, runs)
            show(runs)
    return runs


def cancel(ctx: Context, name_or_run: str) -> Report[list[Run]]:
    """Cancel one run, or all of a routine's. One that is running is only asked to stop."""
    if run := run_by_id(ctx, name_or_run):
        if run.ended:
            raise UsageError(f"run {run.id} has already ended: {run.verdict}")
        runs = cancel_runs(context_of(ctx, run), [run])
    else:
        name = routine_name(ctx, name_or_run)
        real = ctx.store.runs.unfinished(ctx.project.id, name)
        not_ended = (Status.QUEUED, Status.RUNNING)
        tries = ctx.store.runs.matching(ctx.project.id, name, not_ended, None, tries=True)
        runs = cancel_runs(ctx, [*real, *tries])
    if not runs:
        return Report(runs, [f"{name_or_run} has no run to cancel."])
    return Report(runs, [_describe_cancelled(run) for run in runs])


def wait_until_stopped(ctx: Context, runs: list[Run]) -> Report[list[Run]]:
    """Wait for runs that were cancelled, and report how each has ended."""
    runs = [wait_for(ctx, run) for run in runs]
    return Report(runs, [_describe_cancelled(run) for run in runs])


def _describe_cancelled(run: Run) -> str:
    state = f"is {run.verdict}" if run.ended else "was asked to stop"
    return f"Run {run.id} of {run.routine} {state}."


def cancel_runs(ctx: Context, runs: list[Run]) -> list[Run]:
    with ctx.store.transaction():
        for run in map(ctx.store.runs.fresh, runs):
            if run.status is Status.RUNNING:
                ctx.store.runs.update(run, cancelling=True)
                AttemptFolder(run).ask_to_cancel()
            elif not run.ended:
                when = "its next attempt" if run.attempts else "it started"
                end_run(ctx, run, cancelled(None, f"Cancelled before {when}."))
    for run in map(ctx.store.runs.fresh, runs):
        if run.cancelling:
            _start_daemon_for(ctx, executor_of(run))
    recovery.recover_all(ctx.store, ctx.settings)
    return [ctx.store.runs.fresh(run) for run in runs]


def run_with_answer(ctx: Context, name_or_run: str, *, wait: bool = False) -> Run:
    """Return a run that has ended, by its id, or a routine's latest. An answer outlasts its log."""
    run = run_by_id(ctx, name_or_run)
    if run is None:
        name = routine_name(ctx, name_or_run)
        coming = next_to_end(ctx, name) if wait else None
        run = coming or ctx.store.runs.last_completed(ctx.project.id, name)
        if run is None:
            raise UsageError(f"{name} has no answer yet; {command('trigger', name)} runs it now")
    if wait:
        run = wait_for(ctx, run)
    if not run.ended:
        raise RoutinesError(f"run {run.id} is still {run.status}; add -f to wait for its answer")
    return run


def follow(ctx: Context, run: Run) -> Iterator[Run]:
    """Yield the run again and again, until it is over."""
    while True:
        recovery.recover_all(ctx.store, ctx.settings)
        run = ctx.store.runs.fresh(run)
        over = is_over(run)
        yield run
        if over:
            return
        time.sleep(_POLL_SECONDS)


def wait_for(ctx: Context, run: Run, seconds: float = math.inf) -> Run:
    """Return the run when it is over, or as it stands after that many seconds."""
    deadline = time.monotonic() + seconds
    for _ in follow(ctx, run):
        if time.monotonic() >= deadline:
            break
    return ctx.store.runs.fresh(run)


def await_outcome(ctx: Context, start: Report[Run], seconds: float) -> Report[Run]:
    """Report how a run that was just started ends, or that it outlasts the wait."""
    run = wait_for(ctx, start.result, seconds)
    report = run_views.outcome(ctx, run) or started(run)
    return Report(run, report.lines, warnings=start.warnings)
