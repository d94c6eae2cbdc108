"""Trying the editor's text before it is saved."""

from itertools import islice

from msgspec.structs import replace

from routines_runner.definition.loading import Definition
from routines_runner.errors import UsageError
from routines_runner.models.runs import Run
from routines_runner.operations import tries
from routines_runner.store.context import Context
from routines_runner.system import locks, paths

_UNSAVED = "the editor's text"
_OFFERED = 5


def past_runs(ctx: Context, name: str) -> list[Run]:
    """The latest that it can be compared with."""
    return list(islice(ctx.store.past.replayable(ctx.project.id, name), _OFFERED))


def start(ctx: Context, definition: Definition, wish: tries.Wish) -> Run:
    """One at a time for a routine, so that a request that is sent twice is not paid for twice."""
    with locks.locked(paths.state_folder() / "editor.lock"):
        for run in ctx.store.past.unfinished_tries(ctx.project.id, definition.name):
            if run.request.trial and run.request.trial.origin.startswith(_UNSAVED):
                raise UsageError(f"its try {run.id} is still {run.status}; wait, or cancel it")
        return tries.try_detached(ctx, replace(definition, origin=_UNSAVED), wish)
