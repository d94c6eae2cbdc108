"""`--all`: a command covers the project in hand, or every project."""

from typing import Annotated

import typer

from routines_runner.cli.common import project
from routines_runner.cli.output import warn
from routines_runner.store.context import Context
from routines_runner.views import lookup

Everywhere = Annotated[bool, typer.Option("--all", help="Cover every project.")]


class Scope:
    def __init__(self, cli: typer.Context, everywhere: bool) -> None:
        self.here = project(cli)
        self.everywhere = everywhere
        self.projects = lookup.every_project(self.here) if everywhere else [self.here]
        self.heading = ("Project",) if everywhere else ()
        among = [ctx.project for ctx in self.projects]
        self._labels = {each.id: lookup.project_label(each, among) for each in among}

    def present(self) -> list[Context]:
        """Return the projects whose folder is still there, and warn of the others."""
        if not self.everywhere:
            return self.projects
        found = []
        for ctx in self.projects:
            if gone := lookup.why_gone(ctx):
                warn(gone)
            else:
                found.append(ctx)
        return found

    def having(self, name: str | None) -> list[Context]:
        """Return the projects that have a routine of this name, if one is given."""
        if name and self.everywhere:
            return lookup.projects_with(self.projects, name)
        return self.projects

    def cell(self, ctx: Context) -> tuple[str, ...]:
        """Return what goes under `heading`."""
        return (self._labels[ctx.project.id],) if self.everywhere else ()

    def field(self, ctx: Context) -> dict[str, object]:
        """Return what names the project in JSON."""
        return {"project": ctx.project.path} if self.everywhere else {}
