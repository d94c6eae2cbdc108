"""List the items that `for_each` has seen, and bring them back."""

from routines_runner.errors import UsageError, command, did_you_mean
from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.models.runs import Item, Request, Run
from routines_runner.operations.manual_runs import queue_manual, reach_executor
from routines_runner.store import long_text
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import Caller
from routines_runner.system.hiding import revealed_in_full
from routines_runner.system.text import counted, one_line
from routines_runner.views.lookup import require_file, routine_name
from routines_runner.views.report import Report

_NOT_FINISHED = {
    ItemState.RESERVED: "has a run that has not ended; wait for that, or cancel it",
    ItemState.ASKING: "has a question open; answer it with `routines reply`, or dismiss it",
}


def list_items(ctx: Context, name: str) -> list[ItemRecord]:
    return ctx.store.items.of_routine(ctx.project.id, routine_name(ctx, name))


def retry_items(ctx: Context, name: str) -> Report[list[ItemRecord]]:
    """Bring back the items that were set aside."""
    with ctx.store.transaction():
        aside = (item for item in list_items(ctx, name) if item.state is ItemState.ASIDE)
        back = [ctx.store.items.update(item, state=ItemState.OPEN, failures=0) for item in aside]
    return Report(back, [f"Brought back {counted(len(back), 'item')}."])


def item_to_redo(ctx: Context, name: str, item_id: str) -> Item | None:
    """Return the item as its last run got it, or None if the history no longer has it whole."""
    record = _finished(ctx, name, item_id)
    last = ctx.store.runs.last_on_item(record.project, record.routine, record.item)
    if last is None or long_text.is_cut(last.request.item):
        return None
    first = ctx.store.runs.get(last.thread_id)
    if first is None or first.elsewhere:  # a reply to a teammate's run has only the item's id
        return None
    return last.request.item


def reopen(ctx: Context, name: str, item_id: str) -> Report[ItemRecord]:
    """Open a finished item again, in place of a redo for which its text is lacking."""
    with ctx.store.transaction():
        record = ctx.store.items.update(_finished(ctx, name, item_id), ItemState.OPEN, failures=0)
    line = (
        f"The history no longer has the text of '{one_line(item_id, 100)}', so it is open "
        "again, and runs when `for_each` next lists it."
    )
    return Report(record, [line])


def queue_redo(ctx: Context, name: str, item: Item, caller: Caller) -> Run:
    """Queue a run for a finished item. It asks neither the gate nor `for_each`."""
    routine = require_file(ctx, name).valid()
    if not routine.for_each:
        raise UsageError(f"{routine.name} no longer has `for_each`, so it takes no item")
    request = Request(item=revealed_in_full(item), screened=True, force=True)
    reach_executor(ctx, routine)  # now, since a daemon cannot start during the transaction
    with ctx.store.transaction():
        ctx.store.items.update(_finished(ctx, name, item.id), ItemState.RESERVED, failures=0)
        return queue_manual(ctx, routine, request, caller)


def _finished(ctx: Context, name: str, item_id: str) -> ItemRecord:
    records = {r.item: r for r in list_items(ctx, name)}
    shown = one_line(item_id, 100)
    if item_id not in records:
        hint = did_you_mean(item_id, records) or f"; {command('items', name)} lists them"
        raise UsageError(f"{name} has seen no item '{shown}'{hint}")
    if objection := _NOT_FINISHED.get(records[item_id].state):
        raise UsageError(f"'{shown}' {objection}")
    return records[item_id]
