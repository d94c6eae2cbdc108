"""The `try` command, which tests a routine and keeps nothing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer

from routines_runner.cli import try_report
from routines_runner.cli.common import AsJson, Inputs, Name, input_pairs, project
from routines_runner.cli.live import LiveView, attend_until_over
from routines_runner.cli.output import fail_if, print_json, say, warn
from routines_runner.definition.overrides import Overrides, read_option
from routines_runner.errors import UsageError
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.operations import review, tries
from routines_runner.operations.projects import registered
from routines_runner.store.context import Context
from routines_runner.views import comparisons, replays
from routines_runner.views.json_views import comparison_json

_USUAL_COUNT = 5


def try_routine(
    cli: typer.Context,
    name: Name,
    like: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Give it what that run was given.")
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Replay the last N that ran.")
    ] = None,
    rejected: Annotated[
        bool, typer.Option("--rejected", help="Replay runs that you rejected.")
    ] = False,
    failed: Annotated[bool, typer.Option("--failed", help="Replay runs that failed.")] = False,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Try each N times.")] = 1,
    budget: Annotated[
        str | None, typer.Option(metavar="USD", help="The most that all the tries may cost.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run at most N at once.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Use this model.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="Use this agent CLI.")] = None,
    effort: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Use this reasoning effort.")
    ] = None,
    inputs: Inputs = None,
    item: Annotated[str | None, typer.Option(metavar="ID", help="Work on this item.")] = None,
    text: Annotated[str | None, typer.Option(metavar="TEXT", help="Data to hand to it.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Do not check the gate.")] = False,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Run it in the sandbox.")] = False,
    copy: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Bring these ignored files along.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the file on disk in a throwaway worktree, on today's work or on that of past runs.

    Nothing is proposed, sent or remembered. The agent's own tools still work.
    """
    ctx = project(cli)
    definition = ctx.library.require(name)
    definition.valid()
    for problem in definition.problems:
        warn(str(problem))
    ctx = registered(ctx)
    picks = bool(last or rejected or failed)
    if like and picks:
        raise UsageError("--like names its runs, so leave out --last, --rejected and --failed")
    originals = [replays.named_run(ctx, run_id) for run_id in dict.fromkeys(like or ())]
    if picks:
        wanted = replays.Selection(last or _USUAL_COUNT, rejected, failed, item)
        review.refresh(ctx, definition.name)
        originals = replays.last_runs(ctx, definition.name, wanted)
        item = None
    options = tries.TryOptions(
        like=originals,
        overrides=Overrides(
            engine=engine, model=model, effort=effort, sandbox=sandbox, copy=tuple(copy or ())
        ),
        inputs=input_pairs(inputs),
        text=text,
        item=item,
        force=force,
        repeat=repeat,
        budget=None if budget is None else read_option("budget", budget),
        jobs=jobs,
    )
    _run_and_report(ctx, tries.prepare(ctx, definition, options), as_json=as_json)


def _run_and_report(ctx: Context, batch: tries.Batch, *, as_json: bool) -> None:
    for sentence in tries.introduction(batch):
        (warn if as_json else say)(sentence)
    with _progress(ctx, len(batch.tries)) as show:
        runs, interrupted = attend_until_over(ctx, partial(tries.queue, ctx, batch), show)
    compared = comparisons.compare(ctx, runs)
    if as_json:
        print_json([comparison_json(ctx, comparison) for comparison in compared])
    else:
        try_report.print_results(ctx, compared)
    if interrupted:
        raise KeyboardInterrupt
    fail_if(comparisons.speak_against(compared))


@contextmanager
def _progress(ctx: Context, total: int) -> Iterator[Callable[[list[Run]], None]]:
    """Show a bar on a terminal. Anywhere, say what keeps the tries from starting."""
    from rich import progress
    from rich.console import Console

    waits = LiveView(ctx, silent=True)
    with progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.completed} of {task.total} done, {task.description}"),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("starting", total=total)

        def show(runs: list[Run]) -> None:
            waits.update(runs)
            running = sum(r.status is Status.RUNNING for r in runs)
            cost = comparisons.total_cost(runs)
            state = f"{running} running" + (f", {cost} so far" if cost.usd else "")
            bar.update(task, completed=sum(run.ended for run in runs), description=state)

        yield show
