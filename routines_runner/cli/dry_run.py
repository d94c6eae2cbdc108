"""Print what `trigger --dry-run` has found."""

from routines_runner.cli.layout import Coloured, print_table
from routines_runner.cli.output import quote, say, warn
from routines_runner.models.records import ItemState
from routines_runner.system.text import counted, one_line
from routines_runner.views.dry_run import DryRun, ListedItem


def print_dry_run(dry_run: DryRun) -> None:
    if dry_run.items_error:
        warn(f"The items could not be listed: {dry_run.items_error}")
    if dry_run.items is not None:
        _print_items(dry_run.items)
    which = f", for '{one_line(dry_run.item, 100)}'" if dry_run.item else ""
    quote(f"In {dry_run.directory}{which}, it would run:\n\n{dry_run.command_line}")
    if dry_run.prompt.strip():
        quote(f"\nwith this on its standard input:\n\n{dry_run.prompt.rstrip()}")


def _print_items(items: list[ListedItem]) -> None:
    new = sum(item.state is ItemState.OPEN for item in items)
    say(f"`for_each` lists {counted(len(items), 'item')}, and {new:,} would get a run.")
    if items:
        print_table(("State", "Item"), ((Coloured(item.state), item.id) for item in items))
    say("")
