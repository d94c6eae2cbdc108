"""The `trigger`, `logs` and `cancel` commands, which start, follow and stop a run."""

import sys
from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Inputs, Name, NameOrRun, input_pairs, project
from routines_runner.cli.live import run_and_show
from routines_runner.cli.output import fail_if, present, present_json, print_json, quote, say, warn
from routines_runner.errors import UsageError
from routines_runner.models.runs import Run
from routines_runner.operations import inbox, manual_runs
from routines_runner.operations.manual_runs import TriggerOptions
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.views.json_views import run_json
from routines_runner.views.logs import LogTail, run_with_log
from routines_runner.views.report import Report
from routines_runner.views.runs import ending


def trigger(
    cli: typer.Context,
    name: Name,
    inputs: Inputs = None,
    text: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Data to hand to this run.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Do not wait for it.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the command and prompt. Only `for_each` runs.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Do not check the gate.")] = False,
    at: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Run it then, such as 'tomorrow 9am'.")
    ] = None,
    delay: Annotated[
        str | None, typer.Option("--in", metavar="TIME", help="Run it after a wait, such as 45m.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a routine now, with its output live. Its schedule does not change."""
    if at is not None and delay is not None:
        raise UsageError("give --at or --in, not both")
    when = at if delay is None else delay
    options = TriggerOptions(input_pairs(inputs), text, force)
    ctx = project(cli)
    if dry_run:
        _dry_run(ctx, name, options, as_json=as_json)
    elif detach or when is not None:
        present_run(ctx, manual_runs.trigger(ctx, name, options, when), as_json=as_json)
    else:
        prepared = manual_runs.prepare(ctx, name, options)
        warn(*prepared.warnings)
        order = prepared.result
        ctx = registered(ctx)
        queue = partial(manual_runs.queue_manual, ctx, order.routine, order.request)
        run_and_show(ctx, queue, as_json=as_json, lists_items=bool(order.routine.for_each))


def logs(
    cli: typer.Context,
    name_or_run: NameOrRun,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Follow it to its end.")] = False,
    answer: Annotated[bool, typer.Option("--answer", help="Print only its answer.")] = False,
) -> None:
    """Print the log of a run, or of a routine's latest."""
    ctx = project(cli)
    if answer:
        _print_answer(ctx, manual_runs.run_with_answer(ctx, name_or_run, wait=follow))
        return
    first = run_with_log(ctx, name_or_run, or_coming=follow)
    tail = LogTail()
    states = manual_runs.follow(ctx, first) if follow else [first]
    for run in states:
        sys.stdout.write(tail.read(run))
        sys.stdout.flush()
    if not tail.offset:
        say(ending(run))
    inbox.mark_read(ctx, run)


def cancel(cli: typer.Context, name_or_run: NameOrRun) -> None:
    """Stop a run, or all of a routine's, with every process that it started."""
    ctx = project(cli)
    report = manual_runs.cancel(ctx, name_or_run)
    for run in report.result:
        if run.worker and not run.ended:
            warn(f"Waiting for {run.worker} to stop it, or for the heartbeat timeout.")
    if report.result:
        report = manual_runs.wait_until_stopped(ctx, report.result)
    present(report)


def present_run(ctx: Context, report: Report[Run], *, as_json: bool) -> None:
    if as_json:
        present_json(report, run_json(ctx, report.result))
    else:
        present(report)


def _print_answer(ctx: Context, run: Run) -> None:
    if not run.succeeded:
        warn(ending(run))
    if run.answer.strip():
        quote(run.answer.strip("\n"))
    inbox.mark_read(ctx, run)
    fail_if(not run.succeeded)


def _dry_run(ctx: Context, name: str, options: TriggerOptions, *, as_json: bool) -> None:
    # These would slow every other `trigger`.
    from routines_runner.cli.dry_run import print_dry_run
    from routines_runner.views.dry_run import dry_run_of

    checked = manual_runs.check_order(ctx, name, options)
    warn(*checked.warnings)
    found = dry_run_of(ctx, checked.result.routine, checked.result.request)
    if as_json:
        print_json(found)
    else:
        print_dry_run(found)
