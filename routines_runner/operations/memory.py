"""What a routine carries from run to run: its notes, and which items it has done."""

from routines_runner.context import Context
from routines_runner.errors import UsageError
from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.operations.projects import routine_name
from routines_runner.repo import notes
from routines_runner.system.text import clean


def read_notes(ctx: Context, name: str) -> str:
    return clean(notes.read_notes(ctx.project, routine_name(ctx, name)))


def replace_notes(ctx: Context, name: str, text: str) -> None:
    text = clean(text).strip()
    if len(text.encode()) > notes.LIMIT:
        raise UsageError("notes may have 16 KB at most")
    message = "Edit the notes" if text else "Clear the notes"
    notes.write_notes(ctx.project, routine_name(ctx, name), text, message)


def list_items(ctx: Context, name: str) -> list[ItemRecord]:
    return ctx.store.items.of_routine(ctx.project.id, routine_name(ctx, name))


def retry_items(ctx: Context, name: str) -> list[ItemRecord]:
    """Bring back the items that were set aside."""
    with ctx.store.transaction():
        aside = (item for item in list_items(ctx, name) if item.state is ItemState.ASIDE)
        return [ctx.store.items.update(item, state=ItemState.OPEN, failures=0) for item in aside]
