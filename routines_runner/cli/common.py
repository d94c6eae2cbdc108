"""What the commands share: the project in hand and the common arguments."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from routines_runner.cli.invocation import invocation as invocation
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.operations.projects import open_library
from routines_runner.store.context import Context


def project(cli: typer.Context) -> Context:
    return invocation(cli).project


def _complete_name(cli: typer.Context, incomplete: str) -> list[str]:
    with suppress(RoutinesError, OSError):
        names = open_library(Path(cli.find_root().params.get("folder") or ".")).names()
        return [name for name in names if name.startswith(incomplete)]
    return []


Name = Annotated[str, typer.Argument(help="The routine.", autocompletion=_complete_name)]
OptionalName = Annotated[
    str | None, typer.Argument(help="Only this routine.", autocompletion=_complete_name)
]
Names = Annotated[
    list[str] | None, typer.Argument(help="The routines.", autocompletion=_complete_name)
]
NameOrRun = Annotated[
    str, typer.Argument(help="A routine, or a run's id.", autocompletion=_complete_name)
]
IdOrName = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        help="An id from `inbox`, or a routine's name where that is clear.",
        autocompletion=_complete_name,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Inputs = Annotated[
    list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE", help="Set an input.")
]


def input_pairs(inputs: list[str] | None) -> dict[str, str]:
    pairs = {}
    for given in inputs or ():
        name, equals, value = given.partition("=")
        if not equals:
            raise UsageError(f"--input {given} has no value; write --input {given}=VALUE")
        pairs[name] = value
    return pairs
