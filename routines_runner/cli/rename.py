"""The `rename` command, which gives a routine a new name."""

from typing import Annotated

import typer

from routines_runner.cli.common import Name, project
from routines_runner.cli.output import present
from routines_runner.operations.renaming import rename as renaming


def rename(
    cli: typer.Context, old: Name, new: Annotated[str, typer.Argument(help="Its new name.")]
) -> None:
    """Rename a routine, and keep its switch, history, notes, items and proposal.

    This moves its file, unless you have done that already.
    """
    present(renaming.rename(project(cli), old, new))
