"""Mark what is in the inbox as read."""

from collections.abc import Sequence

from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.operations.authority import inside_a_run
from routines_runner.store.context import Context
from routines_runner.system.text import counted
from routines_runner.views.inbox import Entry, EntryKind
from routines_runner.views.lookup import require_run
from routines_runner.views.report import Report


def mark_all_read(projects: Sequence[Context]) -> Report[int]:
    count = sum(ctx.store.runs.mark_read(ctx.project.id) for ctx in projects)
    count += sum(ctx.store.debts.mark_read(ctx.project.id) for ctx in projects)
    return Report(count, [f"Marked {counted(count, 'run')} as read."])


def mark_entry_read(ctx: Context, entry: Entry) -> Report[None]:
    """Take one answer or failure out of the inbox, with no verdict on it."""
    if not entry.is_only_to_read:
        cause = f"{entry.id} awaits your decision, so it stays in the inbox"
        raise UsageStepError(Step(cause, "{} says what you can do with it", Action.SHOW, entry.id))
    if entry.about is EntryKind.WITHDRAWAL:
        for debt in ctx.store.debts.of_routine(ctx.project.id, entry.routine):
            if debt.item == entry.item:
                ctx.store.debts.update(debt, unread=False)
    else:
        mark_read(ctx, require_run(ctx, entry.run))
    return Report(None, [f"Marked {entry.id} as read."])


def mark_read(ctx: Context, run: Run) -> None:
    """Mark a run as read, unless the reader is another run's agent."""
    if run.unread and not inside_a_run(ctx.store):
        ctx.store.runs.update(run, unread=False)
