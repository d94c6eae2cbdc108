"""What else there is to say of one inbox entry, when it is shown in full."""

from routines_runner.kinds import routine_of
from routines_runner.store.context import Context
from routines_runner.system.text import script_on_one_line
from routines_runner.views import descriptions
from routines_runner.views.inbox import Entry, EntryKind

# To decide on any other entry does nothing to its run's changes, so a diff would mislead.
_ABOUT_A_RUNS_WORK = (
    EntryKind.QUESTION,
    EntryKind.ANSWER,
    EntryKind.FAILURE,
    EntryKind.UNFINISHED,
    EntryKind.CHECKOUT,
)


def has_changes(ctx: Context, entry: Entry) -> bool:
    """Whether there is a diff to show for it."""
    if entry.about is EntryKind.PROPOSAL:
        return True
    run = ctx.store.runs.get(entry.run)
    return entry.about in _ABOUT_A_RUNS_WORK and run is not None and run.has_changes


def what_will_run(ctx: Context, entry: Entry) -> list[str]:
    """Return what a run that awaits approval would do, and may do. Nothing for another entry."""
    run = ctx.store.runs.get(entry.run)
    routine = routine_of(ctx, run) if run and entry.about is EntryKind.APPROVAL else None
    if routine is None:
        return []
    powers = list(descriptions.powers(ctx.project, routine))  # which name a command
    if routine.is_agent:
        return [script_on_one_line(routine.body, 300), *powers]
    return powers
