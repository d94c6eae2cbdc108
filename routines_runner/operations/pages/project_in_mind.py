"""Which project a person means, on a page that serves them all."""

from collections.abc import Sequence

from routines_runner.store.context import Context
from routines_runner.store.tables import Mark


def remember(ctx: Context) -> None:
    """Note the project in which `routines web` was run."""
    ctx.store.marks.set(Mark.OPENED_PROJECT, ctx.project.id)


def among(projects: Sequence[Context], chosen: str | None) -> Context | None:
    """The only project, the chosen one, or that of the last `routines web`. It never guesses."""
    if len(projects) == 1:
        return projects[0]
    wanted = chosen or projects[0].store.marks.get(Mark.OPENED_PROJECT, str)
    return next((ctx for ctx in projects if ctx.project.id == wanted), None)
