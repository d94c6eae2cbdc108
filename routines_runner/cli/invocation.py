"""One use of the command line. Its imports wait, since `--help` and `--version` need none."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from routines_runner.store.context import Context
    from routines_runner.store.state import Store


class Invocation:
    """The project is opened when a command first asks for it."""

    def __init__(self) -> None:
        self.folder = Path()
        self.wants_notice = False

    @cached_property
    def store(self) -> "Store":
        from routines_runner.store.state import Store

        return Store()

    @cached_property
    def project(self) -> "Context":
        from routines_runner.operations.projects import open_project

        return open_project(self.folder, self.store)

    def refreshed(self) -> "Context":
        """Return the project as it is now. The command may have been the first to register it."""
        from routines_runner.operations.projects import refreshed

        self.project = refreshed(self.project, self.folder)
        return self.project

    def notice(self) -> str | None:
        from routines_runner.operations.projects import closing_notice

        return closing_notice(self.refreshed())

    def close(self) -> None:
        if "store" in vars(self):
            from routines_runner.operations.projects import update_registries

            update_registries(self.store)
            self.store.database.close()


def invocation(cli: typer.Context) -> Invocation:
    return cli.ensure_object(Invocation)
