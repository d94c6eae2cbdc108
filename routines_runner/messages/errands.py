"""Put a run's requests for actions in the outbox, and close their keys."""

from collections.abc import Sequence

from msgspec.structs import replace

from routines_runner.messages import waiting
from routines_runner.models.actions import Send
from routines_runner.models.entry_ids import entry_id
from routines_runner.models.errands import ActionTerms, Block, ClosedKey, Closure, Errand
from routines_runner.models.plan import as_warning
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system.hiding import hidden

ENDINGS = {Closure.DONE: Delivery.SENT, Closure.DECLINED: Delivery.DENIED}


def open_by_label(ctx: Context, routine: str) -> dict[str, Message]:
    messages = ctx.store.messages.open_errands(ctx.project.id, routine)
    return {message.action.request.label: message for message in messages}


def post(ctx: Context, run: Run, routine: Routine, blocks: Sequence[Block]) -> Run:
    """Store what a run asks for and withdraws. Call it in the transaction that ends the run."""
    earlier = open_by_label(ctx, run.routine)
    new = []
    for number, block in enumerate(blocks, 1):
        label = block.request.label
        message = _message(ctx, run, routine, block, number)
        closed = ctx.store.closed_keys.get(run.project, run.routine, label)
        before = earlier.get(label)
        owner = closed.item if closed else item_of(ctx, before)
        if owner not in (None, run.item_id):
            run = _warn_of_clash(ctx, run, label, owner)
        elif before and block.withdraws:
            _update(ctx, before, None)
        elif before:
            if run.thread or not before.action.is_edited:  # only a reply changes a person's text
                _update(ctx, before, message)
        elif not (closed or block.withdraws):
            ctx.store.messages.add(message)
            new.append(message)
    if drafts := [message for message in new if message.state is Delivery.DRAFT]:
        waiting.alert_about_actions(ctx, run, drafts)
    return run


def close(ctx: Context, message: Message, state: Closure, *, is_a_verdict: bool) -> ClosedKey:
    """Record what has become of a request, so that its key is never taken again."""
    run = ctx.store.runs.get(message.run)
    assert run  # or the message would have gone with it
    request = message.action.request
    closed = ClosedKey(
        project=run.project,
        routine=run.routine,
        label=request.label,
        state=state,
        heading=message.gist,
        item=run.item_id,
        at=ctx.now,
        is_a_verdict=is_a_verdict,
    )
    with ctx.store.transaction():
        ctx.store.closed_keys.put(closed)
        ctx.store.messages.update(message, state=ENDINGS[state])
    return closed


def _message(ctx: Context, run: Run, routine: Routine, block: Block, number: int) -> Message:
    """Return the block as a message. A secret in it is hidden for good, as it must never leave."""
    action = routine.actions[block.request.name]
    goes_unasked = action.send is Send.AUTO and not block.may_be_planted
    return Message(
        incident=entry_id(run.id, str(number)),
        channel=block.request.label,
        kind=MessageKind.ACTION,
        run=run.id,
        title=run.routine,
        body=hidden(block.text),
        created_at=ctx.now,
        state=Delivery.PENDING if goes_unasked else Delivery.DRAFT,
        errand=Errand(hidden(block.request), ActionTerms(action, routine.env)),
    )


def _update(ctx: Context, before: Message, after: Message | None) -> None:
    """Replace an open request or, with None, withdraw it. One that may be done already stays."""
    if before.action.doubts:
        return
    if after is None:
        ctx.store.messages.update(before, state=Delivery.WITHDRAWN)
    elif _what_is_asked(after) != _what_is_asked(before):  # or it keeps its id
        ctx.store.messages.update(before, state=Delivery.REPLACED)
        is_held = before.state is Delivery.DRAFT and not before.error  # for a person to look at
        ctx.store.messages.add(replace(after, state=Delivery.DRAFT) if is_held else after)


def _what_is_asked(message: Message) -> tuple[object, ...]:
    return message.action.request, message.action.terms, message.body


def item_of(ctx: Context, message: Message | None) -> str | None:
    run = ctx.store.runs.get(message.run) if message else None
    return run.item_id if run else None


def _warn_of_clash(ctx: Context, run: Run, label: str, item: str | None) -> Run:
    """Say that a key belongs to another item, as it may have been meant for something else."""
    whose = f"the item {item}" if item else "a run with no item"
    warning = as_warning(f"its request for {label} is left in its log, as {whose} has that key")
    return ctx.store.runs.update(run, warnings=(*run.warnings, warning), unread=True)
