"""Have an action done that a run has asked for, or decline it."""

from msgspec.structs import replace

from routines_runner.daemon import control
from routines_runner.debts import sending
from routines_runner.errors import UsageError
from routines_runner.messages import errands
from routines_runner.models.errands import Closure
from routines_runner.models.records import Delivery, Message
from routines_runner.models.replies import Speaker
from routines_runner.models.steps import UsageStepError
from routines_runner.run.asking import text_fault
from routines_runner.store.context import Context
from routines_runner.system.hiding import hidden
from routines_runner.system.text import clean
from routines_runner.team import team_of_routine
from routines_runner.views.inbox import Entry
from routines_runner.views.lookup import require_run
from routines_runner.views.report import Action, Report, Step
from routines_runner.views.under_way import replies_in_thread, require_no_reply

_ENDINGS = {
    Delivery.SENT: "is done already",
    Delivery.DENIED: "has been declined",
    Delivery.WITHDRAWN: "has been withdrawn by a later run",
    Delivery.REPLACED: "has been changed by a later run; the inbox has the new one",
}


def accept(ctx: Context, entry: Entry, text: str | None = None) -> Report[None]:
    """Do it now, with `text` in place of the run's. If that fails, it stays in the inbox."""
    require_no_reply(replies_in_thread(ctx, require_run(ctx, entry.run)))
    with sending.holding_the_outbox(ctx):
        with ctx.store.transaction():
            message = _as_shown(ctx, entry)
            errand = replace(message.action, is_accepted=True)
            if text is not None and (body := edited_text(text, entry)) != message.body:
                message = ctx.store.messages.set_body(message, body)
                errand = replace(errand, is_edited=True)
            message = ctx.store.messages.set_errand(message, errand)
        sent = sending.send_draft(ctx, message)
    message = sent.message
    if sent.state is not Delivery.SENT:
        if message.state in _ENDINGS:
            raise not_waiting(message)
        situation = f"{message.miss}: {message.error}"
        stays = Step(
            situation, "it stays in the inbox, and {} has it", Action.SHOW, message.entry_id
        )
        return Report(None, [stays], failed=True)
    if ctx.store.runs.any_unattended():  # such as the run that it has queued
        control.start()
    done = f"{message.channel} {message.action.terms.action.once_done}."
    if isinstance(sent.receipt, Step):
        return Report(None, [done, sent.receipt])
    return Report(None, [f"{done} {sent.receipt}".strip()])


def decline(ctx: Context, entry: Entry, reason: str | None, speaker: Speaker) -> Report[None]:
    with sending.holding_the_outbox(ctx), ctx.store.transaction():
        message = _as_shown(ctx, entry)
        closed = errands.close(ctx, message, Closure.DECLINED, is_a_verdict=True)
        is_relayed = bool(reason) and speaker is not Speaker.OWNER
        ctx.store.closed_keys.put(replace(closed, reason=reason, reason_relayed=is_relayed))
    warnings = team_of_routine(ctx, entry.routine).sync(ctx)
    return Report(None, [f"{message.channel} is declined for good."], warnings=warnings)


def count_as_done(ctx: Context, entry: Entry) -> Report[None]:
    """Close one that was in doubt, without doing it again."""
    with sending.holding_the_outbox(ctx), ctx.store.transaction():
        message = _as_shown(ctx, entry)
        errands.close(ctx, message, Closure.DONE, is_a_verdict=message.action.is_accepted)
    warnings = team_of_routine(ctx, entry.routine).sync(ctx)
    return Report(None, [f"{message.channel} counts as done."], warnings=warnings)


def not_waiting(message: Message) -> UsageError:
    """Say what has become of a request that is not in the inbox under the id that was given."""
    if message.state in _ENDINGS:
        return UsageError(f"{message.channel} {_ENDINGS[message.state]}")
    if message.state is Delivery.DRAFT or not sending.is_under_way():
        cause = f"{message.channel} may have been done already"
        return UsageStepError(Step(cause, "see {}", Action.SHOW, message.entry_id))
    return UsageError(f"{message.channel} is being done now")


def _as_shown(ctx: Context, entry: Entry) -> Message:
    """Return the entry's message. Raise if anything has happened to it since it was read."""
    messages = ctx.store.messages.of_run(entry.run)
    [message] = [each for each in messages if each.is_meant_by(entry.id)]
    if message.state in _ENDINGS or message.entry_id != entry.id:
        raise not_waiting(message)
    return message


def edited_text(text: str, entry: Entry) -> str:
    """Return a person's text for a draft or an action, as it is to be stored."""
    text = hidden(clean(text)).lstrip("\n").rstrip()
    if entry.text and not text:
        raise UsageError("the text is empty")
    if fault := text_fault(text):
        raise UsageError(fault)
    return text
