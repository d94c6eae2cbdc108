"""The `items` command, which lists the items of `for_each` and brings them back."""

from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, project
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import print_json, say, warn
from routines_runner.errors import UsageError
from routines_runner.operations import items as operations
from routines_runner.operations.memory import tell_the_team
from routines_runner.store.context import Context


def items(
    cli: typer.Context,
    name: Name,
    retry: Annotated[
        bool, typer.Option("--retry", help="Bring back those that were set aside.")
    ] = False,
    redo: Annotated[
        str | None, typer.Option(metavar="ID", help="Run this item again, now.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the items that a routine with `for_each` has seen."""
    ctx = project(cli)
    if retry and redo is not None:
        raise UsageError("give --retry or --redo, not both")
    if retry or redo is not None:
        warn(*tell_the_team(ctx, name))
    if retry:
        warn(*operations.retry_items(ctx, name).lines)
    if redo is not None and _run_again(ctx, name, redo, as_json=as_json):
        return
    warn(*tell_the_team(ctx, name))
    seen = operations.list_items(ctx, name)
    if as_json:
        print_json([{"id": i.item, "state": i.state, "failures": i.failures} for i in seen])
    elif seen:
        rows = ((Coloured(item.state), str(item.failures), item.item) for item in seen)
        print_table(("State", "Failures", "Item"), rows)
    else:
        say(f"{name} has seen no items.")


def _run_again(ctx: Context, name: str, item_id: str, *, as_json: bool) -> bool:
    """Run a finished item again. Return False if it could only be reopened."""
    from routines_runner.cli.live import run_and_show

    item = operations.item_to_redo(ctx, name, item_id)
    if item is None:
        warn(*operations.reopen(ctx, name, item_id).lines)
        return False
    run_and_show(ctx, partial(operations.queue_redo, ctx, name, item), as_json=as_json)
    return True
