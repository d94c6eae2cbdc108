"""`for_each`: an item is reserved once, done on success, and set aside after three failures."""

from collections.abc import Sequence

from msgspec.structs import replace

from routines_runner.errors import command
from routines_runner.messages import outbox
from routines_runner.models.outcomes import CANNOT_RUN, Reason, Status
from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.models.runs import Item, Run
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system.item_ids import KnownIds
from routines_runner.system.text import one_line

FAILURES = 3
_FAILS_ANY_ITEM = (Reason.INVALID, Reason.ENGINE_MISSING, Reason.UNPRICED)


def reserve_items(ctx: Context, run: Run, listed: Sequence[Item], room: int) -> Run | None:
    """Give the run the first new item, and queue a run for each other. None if none is new.

    Items that the queue has no `room` for stay open, and so are found again the next time.
    """
    with ctx.store.transaction():
        new = _new_items(ctx, run, listed)
        others = new[1:]
        taken = others[: max(room, 0)]
        ctx.store.key_values.set(StateKey.ITEMS_LEFT, len(others) - len(taken) or None, run)
        if not new:
            return None
        if _is_called_off(ctx, run):
            taken = []
        for item in (new[0], *taken):
            _reserve(ctx, run, item)
        for item in taken:
            ctx.store.runs.add(_sibling(run, item))
        return _with_item(ctx, run, new[0])


def _is_called_off(ctx: Context, run: Run) -> bool:
    if run.cancelling:
        return True
    return run.traits.automatic and not ctx.enabled_switch(run.routine)


def _reserve(ctx: Context, run: Run, item: Item) -> None:
    record = ctx.store.items.get(run.project, run.routine, item.id)
    if record is None:
        record = ItemRecord(project=run.project, routine=run.routine, item=item.id)
    ctx.store.items.put(replace(record, state=ItemState.RESERVED))


def _with_item(ctx: Context, run: Run, item: Item) -> Run:
    return ctx.store.runs.update(run, request=replace(run.request, item=item, screened=True))


def look_at_items(ctx: Context, run: Run, listed: Sequence[Item]) -> Run | None:
    """Give a try the item that it names, or else the first new one, and reserve none."""
    if named := run.request.item:
        known = states_of(ctx, run, listed)
        item = next((item for item in known if named.id in (item.id, item.real_id)), named)
    elif new := _new_items(ctx, run, listed):
        item = new[0]
    else:
        return None
    return _with_item(ctx, run, item)


def states_of(ctx: Context, run: Run, listed: Sequence[Item]) -> dict[Item, ItemState]:
    """Return each listed item once, with its state. One that has not been seen is open."""
    records = ctx.store.items.of_routine(run.project, run.routine)
    taken = {r.item: r.state for r in records if r.state is not ItemState.OPEN}
    known = KnownIds(record.item for record in records)
    states = {}
    for item in {item.id: item for item in listed}.values():
        printed = item.real_id or item.id
        earlier_ids = known.hidden_forms_of(printed)
        state = next((taken[id] for id in (*earlier_ids, printed) if id in taken), ItemState.OPEN)
        # It keeps the id that it has had, which its proposal and its questions go by.
        states[Item(earlier_ids[0], item.text, printed) if earlier_ids else item] = state
    return states


def _new_items(ctx: Context, run: Run, listed: Sequence[Item]) -> list[Item]:
    return [item for item, state in states_of(ctx, run, listed).items() if state is ItemState.OPEN]


def record_of(ctx: Context, run: Run) -> ItemRecord | None:
    """Return the record of the run's item, if it has one that came from `for_each`."""
    return ctx.store.items.get(run.project, run.routine, run.item_id) if run.item_id else None


def counts_against_item(ctx: Context, run: Run) -> bool:
    """Whether the run's failure counts against its item, and so not against the routine."""
    if not run.is_to_blame or run.made_progress or run.reason in _FAILS_ANY_ITEM:
        return False
    if run.thread or not record_of(ctx, run):
        return False
    if _may_be_the_machine(run):
        return _fails_where_others_succeed(ctx, run)
    return True


def _may_be_the_machine(run: Run) -> bool:
    return run.reason is Reason.SETUP or run.exit_code in CANNOT_RUN


def _fails_where_others_succeed(ctx: Context, run: Run) -> bool:
    """Whether the item failed like that before, and another has succeeded on this machine since.

    An item can break `setup` too, as a pull request may that `setup` checks out.
    """
    before = ctx.store.runs.failure_before(run)
    if before is None or not _may_be_the_machine(before):
        return False
    return ctx.store.runs.has_done_an_item_since(before)


def release(ctx: Context, run: Run) -> None:
    """Mark an ended run's item as done, asking, open again or set aside."""
    record = record_of(ctx, run)
    if not record:
        return
    if record.state is ItemState.DONE or (run.thread and not run.succeeded):
        return  # a reply neither reserved the item nor can undo it
    failures = record.failures + counts_against_item(ctx, run)
    state = ItemState.ASIDE if failures >= FAILURES else ItemState.OPEN
    if run.status is Status.SUCCEEDED:
        state = ItemState.ASKING if run.asking else ItemState.DONE
    ctx.store.items.update(record, state=state, failures=failures)
    if state is ItemState.ASIDE:
        body = (
            f"'{one_line(record.item, 100)}' failed {FAILURES} times; "
            f"{command('items', run.routine, '--retry')} brings it back."
        )
        outbox.alert(ctx, run, f"aside {run.id}", f"{run.routine} set an item aside", body)


def _sibling(run: Run, item: Item) -> Run:
    return Run(
        project=run.project,
        routine=run.routine,
        trigger=run.trigger,
        occurrence=f"{run.occurrence} {item.id}",
        due_at=run.due_at,
        not_before=run.due_at,
        engine=run.engine,
        wanted_model=run.wanted_model,
        choices=run.choices,
        secrets=run.secrets,
        own_logins=run.own_logins,
        concurrency=run.concurrency,
        runs_on=run.runs_on,
        caller=run.caller,
        request=replace(run.request, item=item, screened=True, previous=None),
    )
