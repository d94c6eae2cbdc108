"""rename."""

import os
from typing import Annotated

import typer

from routines_runner.cli.common import Name, project
from routines_runner.cli.output import say
from routines_runner.operations.renaming import rename as renaming


def rename(
    cli: typer.Context, old: Name, new: Annotated[str, typer.Argument(help="Its new name.")]
) -> None:
    """Rename a routine, and keep its switch, history, notes, items and proposal.

    This moves its file, unless you have done that already.
    """
    ctx = project(cli)
    done = renaming.rename(ctx, old, new)
    say(f"{done.old} is now {done.new}, with its switch, history, notes and items.")
    if move := done.move:
        is_ours = move.target.is_relative_to(ctx.project.routines)
        target = os.path.relpath(move.target) if is_ours else move.target
        say(f"Its file is now {target}" + ("; commit that." if is_ours else "."))
    if done.rewritten:
        say(f"The new name is also in {', '.join(done.rewritten)}.")
    say(*done.remarks)
