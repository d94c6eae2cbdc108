"""Work out which runs changed watched files. The system does not record who wrote a file."""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.run.footprint import Footprint
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed
from routines_runner.triggers.polling import runs_since


class Blame(Struct):
    """Changed files, sorted into those that fire a routine and those that its own runs made."""

    fires: list[str]
    own: dict[str, list[str]] = {}  # by run, the changes that fire nothing
    doubted: list[str] = []  # those of `fires` that a run of the routine itself may have made
    depth: int = 0  # of the chain of runs that may have led to `fires`


def may_write(routine: Routine) -> bool:
    """Whether its runs work in the checkout, and can change files there."""
    return routine.edits_checkout or (routine.may_run_programs and not routine.worktree)


def attribute(ctx: Context, watcher: str, changed: list[str], doubted: Collection[str]) -> Blame:
    """Sort the changes into the watcher's own and those that fire it.

    A change is its own if its run certainly wrote the file. Any other fires once more, and is its
    own only if the file, now `doubted`, changes again during the very run that it fired.
    """
    root = ctx.project.root
    blame = Blame(changed)
    times = {path: _changed_at(root / path) for path in changed}
    causes: list[tuple[Run, set[str]]] = []
    for run, routine in runs_since(ctx, min(times.values())):
        during = {path for path in blame.fires if run.was_under_way(times[path])}
        if not during:
            continue
        footprint = Footprint.of(run, routine, root)
        written = {path for path in during if root / path in footprint.written}
        possible = written
        if footprint.ran_programs and may_write(routine):
            possible = during
        causes.append((run, possible))
        if run.routine == watcher and run.ended:
            fired_by = revealed(run.request.payload or "").split("\n")
            own = written | possible.intersection(doubted, fired_by)
            if own:
                blame.own[run.id] = sorted(own)
                blame.fires = [path for path in blame.fires if path not in own]
    for run, possible in causes:
        if paths := possible.intersection(blame.fires):
            blame.depth = max(blame.depth, run.request.depth + 1)
            if run.routine == watcher:
                blame.doubted += sorted(paths)
    return blame


def _changed_at(file: Path) -> datetime:
    """Return when a file last changed. For a deleted one, its folder has the time."""
    place = next(place for place in (file, *file.parents) if place.exists())
    return datetime.fromtimestamp(place.stat().st_ctime, UTC)
