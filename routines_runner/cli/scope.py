"""`--all`: a command covers the project in hand, or every project."""

from typing import Annotated

import typer

from routines_runner.cli.common import project
from routines_runner.cli.output import warn
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.repo.project import absence
from routines_runner.store.context import Context
from routines_runner.views.json_views import Json
from routines_runner.views.lookup import every_project, known_name, project_label

Everywhere = Annotated[bool, typer.Option("--all", help="Cover every project.")]


class Scope:
    def __init__(self, cli: typer.Context, everywhere: bool) -> None:
        self.here, self.everywhere = project(cli), everywhere
        self.projects = every_project(self.here) if everywhere else [self.here]
        among = [ctx.project for ctx in self.projects]
        self._labels = {each.id: project_label(each, among) for each in among}
        self.heading = ("Project",) if everywhere else ()

    def present(self) -> list[Context]:
        """For what needs the files. The history outlasts a project's folder."""
        gone = {ctx.project.id: absence(ctx.project) for ctx in self.projects if self.everywhere}
        for message in filter(None, gone.values()):
            warn(message)
        return [ctx for ctx in self.projects if not gone.get(ctx.project.id)]

    def having(self, name: str | None) -> list[Context]:
        """The projects that have a routine of this name, if one is given."""
        if not (name and self.everywhere):
            return self.projects
        if found := [ctx for ctx in self.projects if known_name(ctx, name)]:
            return found
        hint = did_you_mean(name, (n for ctx in self.projects for n in ctx.library.names()))
        hint = hint or "; `routines list --all` shows them all"
        raise UsageError(f"no project has a routine '{name}'{hint}")

    def cell(self, ctx: Context) -> tuple[str, ...]:
        """What goes under `heading`."""
        return (self._labels[ctx.project.id],) if self.everywhere else ()

    def field(self, ctx: Context) -> Json:
        return {"project": ctx.project.path} if self.everywhere else {}
