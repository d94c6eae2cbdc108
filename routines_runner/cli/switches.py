"""disable, pause, resume."""

from collections.abc import Iterator
from typing import Annotated

import typer

from routines_runner.cli.common import Names, invocation, project
from routines_runner.cli.output import say
from routines_runner.errors import UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.operations import administration, switches
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import counted
from routines_runner.views import status


def disable(
    cli: typer.Context,
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Every routine of this project.")] = False,
) -> None:
    """Switch routines off. Their queued runs are cancelled; a running one finishes."""
    if bool(names) == every:
        raise UsageError("name the routines to disable, or give --all")
    ctx = project(cli)
    chosen = switches.named_to_disable(ctx, names) if names else switches.all_to_disable(ctx)
    for name in chosen:
        say(*_disable(ctx, name))
    if not chosen:
        say(f"No routine is on in {ctx.project.path}.")


def _disable(ctx: Context, name: str) -> Iterator[str]:
    dropped = switches.disable(ctx, name)
    if dropped is None:
        yield f"{name} is off."
        return
    cancelled = f"; {counted(len(dropped), 'queued run')} cancelled" if dropped else ""
    yield f"{name} is now off{cancelled}."
    last = status.show(ctx, name).last_run
    if last and last.status is Status.RUNNING:
        yield f"Run {last.id} is left to finish; {command('cancel', last.id)} stops it."


def pause(cli: typer.Context) -> None:
    """Stop all automatic runs, in every project, until `resume`."""
    administration.pause(invocation(cli).store)
    invocation(cli).wants_notice = False
    say("Automatic runs are paused until `routines resume`. Running ones finish.")


def resume(cli: typer.Context) -> None:
    """End a pause, and lift the holds on engines and on the machine."""
    store = invocation(cli).store
    resumed = administration.resume(store, clock.now())
    say(*administration.describe_resumption(*resumed), *filter(None, [describe_pause(store)]))
