"""What the commands share: the application, the project in hand, and the common arguments."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from routines_runner.context import Context
from routines_runner.errors import RoutinesError
from routines_runner.operations.projects import open_library, open_project
from routines_runner.repo.project import find_project
from routines_runner.store.state import Store
from routines_runner.system import clock


class Invocation:
    """One use of the command line. The project is opened when a command first asks for it."""

    def __init__(self) -> None:
        self.folder = Path()
        self.wants_notice = False

    @cached_property
    def store(self) -> Store:
        return Store()

    @cached_property
    def project(self) -> Context:
        return open_project(self.folder, self.store)

    def refreshed(self) -> Context:
        """The project after the command, which may have been the first to register it."""
        if self.project.project.id == find_project(self.folder).id:
            return replace(self.project, now=clock.now())
        return open_project(self.folder, self.store)

    def close(self) -> None:
        if "store" in vars(self):
            self.store.database.close()


def invocation(cli: typer.Context) -> Invocation:
    return cli.ensure_object(Invocation)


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
NameOrRun = Annotated[
    str, typer.Argument(help="A routine, or a run's id.", autocompletion=_complete_name)
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
