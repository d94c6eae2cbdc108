"""items."""

from functools import partial
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, Name, project
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.memory import share
from routines_runner.cli.output import print_json, say, warn
from routines_runner.errors import UsageError
from routines_runner.operations import items as operations
from routines_runner.store.context import Context
from routines_runner.system.text import counted, one_line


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
        share(ctx, name)
    if retry:
        warn(f"Brought back {counted(len(operations.retry_items(ctx, name)), 'item')}.")
    if redo is not None and _run_again(ctx, name, redo, as_json=as_json):
        return
    share(ctx, name)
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
        operations.reopen(ctx, name, item_id)
        warn(
            f"The history no longer has the text of '{one_line(item_id, 100)}', so it is open "
            "again, and runs when `for_each` next lists it."
        )
        return False
    run_and_show(ctx, partial(operations.queue_redo, ctx, name, item), as_json=as_json)
    return True
