"""Reject changes that are in no proposal: unfinished ones, and those made in the checkout."""

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.kinds import unfinished
from routines_runner.models.runs import Run
from routines_runner.operations.authority import require_a_person
from routines_runner.repo.names import run_ref
from routines_runner.run.undo.record import is_recording
from routines_runner.run.undo.restore import Restored, restore
from routines_runner.store.context import Context
from routines_runner.system.text import counted, one_line, some_of
from routines_runner.views.lookup import context_of
from routines_runner.views.report import Report


def drop_unfinished(ctx: Context, run: Run) -> Report[None]:
    """Reject the changes of a run that was cut off, so that the next run starts without them."""
    require_a_person(ctx.store, "reject a run's changes")
    require_ended(run)
    unfinished.stop_handing_on(ctx, run, "its unfinished changes were rejected")
    ctx.store.runs.update(run, unread=False)
    ref = run_ref(run.id, run.attempts)
    return Report(None, [f"No run will carry on from run {run.id}; its changes stay at {ref}."])


def undo(ctx: Context, run: Run) -> Report[Restored]:
    """Reject a run that worked in the checkout, by putting back the files that it changed."""
    require_a_person(ctx.store, "reject a run's changes")
    require_ended(run)
    project = context_of(ctx, run).in_checkout(run.request.checkout).project
    if not project.root.is_dir():
        raise RoutinesError(f"run {run.id} worked in {project.root}, which is gone")
    others = _runs_beside(ctx, run)
    for other in others:
        if is_recording(other):
            cause = f"run {other} worked here at the same time, and still does"
            raise UsageError(f"{cause}; wait for it")
    restored = restore(run.id, project.top, others)
    ctx.store.runs.update(run, unread=False)
    return Report(restored, _describe_restored(restored), failed=bool(restored.left_alone))


def require_ended(run: Run) -> None:
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")


def _runs_beside(ctx: Context, run: Run) -> list[str]:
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


def _describe_restored(restored: Restored) -> list[str]:
    lines = []
    if restored.files:
        names = one_line(some_of(restored.files), 1000)
        lines.append(f"Put {counted(len(restored.files), 'file')} back as before the run: {names}.")
        held = "What they held, with any edit that you made during the run,"
        lines.append(f"{held} stays in {restored.copies}.")
    for folder, files in restored.unexplained.items():
        names = one_line(some_of(files), 1000)
        lines.append(f"It is not known whether the run or you had changed {names}.")
        lines.append(f"  If it was you, copy your version back from {folder}")
    for file in restored.left_alone:
        lines.append(f"Left {one_line(file.path)} alone, as {file.cause}.")
        if file.old_copy:
            lines.append(f"  Its copy from before the run: {file.old_copy}")
    if not lines:
        lines.append("Its files are already as they were before it.")
    return lines
