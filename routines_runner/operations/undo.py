"""Reject a run that worked in the checkout: put back the files that it changed."""

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.runs import Run
from routines_runner.operations.authority import require_a_person
from routines_runner.repo.merging import some_of
from routines_runner.run.undo.record import is_recording
from routines_runner.run.undo.restore import Restored, restore
from routines_runner.store.context import Context
from routines_runner.system.text import counted, one_line
from routines_runner.views.lookup import context_of


def put_back(ctx: Context, run: Run) -> Restored:
    require_a_person(ctx.store, "reject a run's changes")
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")
    project = context_of(ctx, run).in_checkout(run.request.checkout).project
    if not project.root.is_dir():
        raise RoutinesError(f"run {run.id} worked in {project.root}, which is gone")
    others = _at_the_same_time(ctx, run)
    if busy := next(filter(is_recording, others), None):
        raise UsageError(f"run {busy} worked here at the same time, and still does; wait for it")
    restored = restore(run.id, project.top, others)
    ctx.store.runs.update(run, unread=False)
    return restored


def _at_the_same_time(ctx: Context, run: Run) -> list[str]:
    """Return the ids of the other runs that were under way in its checkout while it was."""
    assert run.started_at and run.finished_at
    return [
        other.id
        for other in ctx.store.runs.under_way_since(run.project, run.started_at)
        if other.id != run.id
        and other.request.checkout == run.request.checkout
        and other.started_at
        and other.started_at < run.finished_at
    ]


def describe(restored: Restored) -> list[str]:
    lines = []
    if restored.files:
        names = one_line(some_of(restored.files), 1000)
        lines.append(f"Put {counted(len(restored.files), 'file')} back as before the run: {names}.")
        lines.append(f"What the run had left in them stays in {restored.copies}.")
    for file in restored.left_alone:
        lines.append(f"Left {one_line(file.path)} alone, as {file.cause}.")
        if file.old_copy:
            lines.append(f"  Its copy from before the run: {file.old_copy}")
    return lines or ["Its files are already as they were before it."]
