"""new, check."""

import os
from typing import Annotated

import typer

from routines_runner.cli.common import AsJson, invocation, project
from routines_runner.cli.output import fail_if, print_json, say
from routines_runner.definition.problems import Level
from routines_runner.definition.sources import name_of
from routines_runner.errors import command
from routines_runner.operations import authoring, checking
from routines_runner.operations.projects import open_library
from routines_runner.system.text import counted


def new(cli: typer.Context, name: Annotated[str, typer.Argument(help="What to call it.")]) -> None:
    """Write a new routine file to edit and commit."""
    library = open_library(invocation(cli).folder)
    file = authoring.create(library, name)
    name = name_of(str(file.relative_to(library.project.routines)))
    say(
        f"Wrote {os.path.relpath(file)}. Edit it and commit it.",
        f"Try it with {command('trigger', name)}, then arm it with {command('enable', name)}.",
    )


def check(
    cli: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(help="Only these routines.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find mistakes in the routine files. Exits 1 on an error."""
    ctx = project(cli)
    problems = checking.check(ctx, names or ())
    errors = sum(problem.level is Level.ERROR for problem in problems)
    if as_json:
        print_json(problems)
    else:
        checked = counted(len(names or ctx.library.disk.names()), "routine")
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        say(*map(str, problems), f"Checked {checked}: {found if problems else 'no problems'}.")
    fail_if(errors)
