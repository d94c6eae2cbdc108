"""trigger, logs, cancel."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, NameOrRun, project
from routines_runner.cli.live import LiveView
from routines_runner.cli.output import ending, fail_if, moment, print_json, quote, say, warn
from routines_runner.errors import UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run
from routines_runner.operations import inbox, manual_runs, namesakes
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller, attend
from routines_runner.views.json_views import run_json
from routines_runner.views.logs import LogTail, run_with_log
from routines_runner.views.lookup import require_file

Inputs = Annotated[
    list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE", help="Set an input.")
]


def trigger(
    cli: typer.Context,
    name: Name,
    inputs: Inputs = None,
    text: Annotated[str | None, typer.Option(help="Data to hand to this run.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for it.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the command and prompt. Only `for_each` runs.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Do not check the gate.")] = False,
    at: Annotated[str | None, typer.Option(help="Run it then, such as 'tomorrow 9am'.")] = None,
    delay: Annotated[
        str | None, typer.Option("--in", help="Run it after a wait, such as 45m.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a routine now, with its output live. Its schedule does not change."""
    ctx = project(cli)
    definition = require_file(ctx, name)
    routine = definition.valid()
    request = manual_runs.make_request(routine, input_pairs(inputs or []), text, force=force)
    for problem in definition.problems:
        warn(str(problem))
    if at is not None and delay is not None:
        raise UsageError("give --at or --in, not both")
    if dry_run:
        _print_dry_run(ctx, routine, request, as_json=as_json)
        return
    if set_aside := namesakes.make_way(ctx, routine):
        warn(set_aside)
    if (when := at if delay is None else delay) is not None:
        from routines_runner.operations import later  # which would slow every other `trigger`
        from routines_runner.triggers.later import parse_when

        due = parse_when(when, ctx.now)
        run = later.trigger_later(ctx, routine, request, due)
        confirm_later(ctx, run, as_json=as_json)
    elif detach:
        confirm_detached(ctx, manual_runs.trigger_detached(ctx, routine, request), as_json=as_json)
    else:
        ctx = registered(ctx)
        queue = partial(manual_runs.queue_manual, ctx, routine, request)
        run_and_show(ctx, queue, as_json=as_json, lists_items=bool(routine.for_each))


def confirm_detached(ctx: Context, run: Run, *, as_json: bool) -> None:
    if as_json:
        print_json(run_json(ctx.store, run))
    else:
        say(f"Run {run.id} is {run.verdict}; follow it with {command('logs', run.id, '-f')}.")


def confirm_later(ctx: Context, run: Run, *, as_json: bool) -> None:
    if as_json:
        print_json(run_json(ctx.store, run))
    else:
        when = moment(run.due_at, ctx.now)
        say(f"{run.routine} runs on {when}; {command('cancel', run.id)} takes that back.")


def logs(
    cli: typer.Context,
    name_or_run: NameOrRun,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Follow it to its end.")] = False,
    answer: Annotated[bool, typer.Option("--answer", help="Print only its answer.")] = False,
) -> None:
    """Print the log of a run, or of a routine's latest."""
    ctx, tail = project(cli), LogTail()
    if answer:
        _print_answer(ctx, manual_runs.run_with_answer(ctx, name_or_run, wait=follow))
        return
    first = run_with_log(ctx, name_or_run, or_coming=follow)
    for run in manual_runs.follow(ctx, first) if follow else [first]:
        for block in tail.read(run):
            sys.stdout.write(block)
            sys.stdout.flush()
    if not tail.offset:
        say(ending(run))
    inbox.mark_read(ctx, run)


def cancel(cli: typer.Context, name_or_run: NameOrRun) -> None:
    """Stop a run, or all of a routine's, with every process that it started."""
    ctx = project(cli)
    runs = manual_runs.cancel(ctx, name_or_run)
    if not runs:
        say(f"{name_or_run} has no run to cancel.")
    for run in runs:
        if run.worker and not run.ended:
            warn(f"Waiting for {run.worker} to stop it, or for the heartbeat timeout.")
        *_, run = manual_runs.follow(ctx, run)
        say(f"Run {run.id} of {run.routine} is {run.verdict}.")


def _print_answer(ctx: Context, run: Run) -> None:
    if not run.succeeded:
        warn(ending(run))
    if run.answer.strip():
        quote(run.answer.strip("\n"))
    inbox.mark_read(ctx, run)
    fail_if(not run.succeeded)


def input_pairs(inputs: list[str]) -> dict[str, str]:
    for pair in inputs:
        if "=" not in pair:
            raise UsageError(f"--input {pair} has no value; write --input {pair}=VALUE")
    return dict(pair.split("=", 1) for pair in inputs)


def _print_dry_run(ctx: Context, routine: Routine, request: Request, *, as_json: bool) -> None:
    from routines_runner.cli.dry_run import print_dry_run
    from routines_runner.operations.dry_run import dry_run_of

    show = print_json if as_json else print_dry_run
    show(dry_run_of(ctx, routine, request))


def run_and_show(
    ctx: Context, queue: Callable[[Caller], Run], *, as_json: bool, lists_items: bool = False
) -> None:
    runs, interrupted = attend_until_over(ctx, queue, LiveView(ctx, silent=as_json).update)
    for run in runs if not as_json else ():
        if not (run.item_id or run.commit):
            inbox.mark_read(ctx, run)
    if as_json:
        shown = [run_json(ctx.store, run) for run in runs]
        print_json(shown[0] | ({"runs": shown} if lists_items else {}))
    if interrupted:
        raise KeyboardInterrupt
    fail_if(any(run.status in (Status.FAILED, Status.CANCELLED) for run in runs))


def attend_until_over(
    ctx: Context, queue: Callable[[Caller], Run], show: Callable[[list[Run]], None]
) -> tuple[list[Run], bool]:
    """Return the runs, and whether Ctrl-C has cancelled them."""
    interrupted = False
    with Caller.open() as caller, _deferred_interrupt() as pressed:
        queue(caller)
        for runs in attend(ctx, caller.name):
            if pressed.is_set():
                if not interrupted:
                    warn("Stopping it.")
                interrupted = True
                manual_runs.cancel_runs(ctx, runs)
            show(runs)
    return runs, interrupted


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that it cannot land between a claim and its launch."""
    pressed = threading.Event()
    earlier = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, earlier)
