"""Store messages in the transaction that causes them, and send them later, at most once."""

import logging
from contextlib import AbstractContextManager

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.messages import channels
from routines_runner.messages.channels import append_to_digest
from routines_runner.models import threads
from routines_runner.models.outcomes import HOLDING, Reason, Status
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine, Send
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.repo.pull_request import PullRequest
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import clock, locks, paths

OUTBOUND_OFF = "`outbound = false` in config.toml refuses it"
_OUTBOUND = (MessageKind.NOTIFY, MessageKind.COMMENT)

_log = logging.getLogger(__name__)


def alert(ctx: Context, run: Run, incident: str, title: str, body: str, *, but: str = "") -> None:
    """Post it to each channel that gets alerts, `but` one. An incident is posted only once."""
    text = f"{body}\nProject: {ctx.project.path}"
    for channel in channels.alert_channels(ctx.settings):
        if channel != but:
            message = new_message(ctx, run, MessageKind.ALERT, channel, title, text)
            ctx.store.messages.add(replace(message, incident=incident))


def new_message(
    ctx: Context, run: Run, kind: MessageKind, channel: str, title: str, body: str
) -> Message:
    return Message(f"{kind} {run.id}", channel, kind, run.id, title, body, ctx.now)


def announce(ctx: Context, run: Run, routine: Routine | None) -> None:
    """Post whatever a run's ending calls for."""
    state = Delivery.DRAFT if routine and routine.send is Send.REVIEW else Delivery.PENDING
    thread = ctx.store.runs.thread(run) if run.thread else []
    has_answer = run.succeeded and run.reason is not Reason.QUIET
    if run.speaker is Speaker.PULL_REQUEST:
        if routine and (has_answer or run.status is Status.FAILED):
            _post_comment(ctx, run, state)
    elif routine and threads.is_done(run) and threads.does_the_job(run, thread):
        if has_answer:
            text = threads.text_for_others(run, run.answer, thread) or run.summary
            _notify(ctx, run, routine, text, state)
            _append_to_output(ctx, run, routine, text)
    elif routine and run.thread and run.succeeded and (draft := threads.draft_in(run.answer)):
        had_drafts = _withdraw_drafts(ctx, thread)
        if had_drafts or routine.send is Send.REVIEW:
            _notify(ctx, run, routine, draft, Delivery.DRAFT)
    if not run.caller and (incident := _incident(ctx, run)):
        body = "\n".join(filter(None, [run.summary, run.in_the_checkout]))
        alert(ctx, run, incident, f"{run.routine} {run.verdict}", body)


def _notify(ctx: Context, run: Run, routine: Routine, text: str, state: Delivery) -> None:
    for channel in routine.notify:
        message = new_message(ctx, run, MessageKind.NOTIFY, channel, run.routine, text)
        ctx.store.messages.add(replace(message, state=state))


def _append_to_output(ctx: Context, run: Run, routine: Routine, text: str) -> None:
    if routine.output:
        message = new_message(ctx, run, MessageKind.OUTPUT, routine.output, run.routine, text)
        ctx.store.messages.add(message)


def _withdraw_drafts(ctx: Context, thread: list[Run]) -> bool:
    """Withdraw the drafts that a reply has rewritten, and return whether there were any."""
    messages = (message for turn in thread for message in ctx.store.messages.of_run(turn.id))
    drafts = [m for m in messages if m.state is Delivery.DRAFT and m.kind is MessageKind.NOTIFY]
    for draft in drafts:
        ctx.store.messages.update(draft, state=Delivery.REPLACED)
    return bool(drafts)


def _post_comment(ctx: Context, run: Run, state: Delivery) -> None:
    url, text = run.request.reply and run.request.reply.pull_request, run.answer or run.summary
    if not run.succeeded:  # its summary is for the owner, and may quote this machine
        text = f"The run that was to deal with this {run.verdict}."
    elif run.question and run.summary not in text:
        text += f"\n\n{run.summary}"
    proposal = ctx.store.proposals.pending_for(run.project, run.routine, run.item_id)
    if proposal:  # the run may have withdrawn it
        url = proposal.pull_request
        if run.commit and (proposal.run, proposal.pushed) != (run.id, proposal.commits[-1]):
            text += "\n\n*The changes of this run have not been pushed.*"
    if url:
        message = new_message(ctx, run, MessageKind.COMMENT, url, run.routine, text)
        ctx.store.messages.add(replace(message, state=state))


def _incident(ctx: Context, run: Run) -> str | None:
    """The name that all runs with one cause share, if the cause is worth an alert."""
    cause = f"{run.reason} {run.project} {run.routine}"
    if run.status is Status.FAILED:
        return None if run.reason in HOLDING else f"failed {run.id}"  # a hold has its own alert
    if run.reason is Reason.BUDGET:
        return f"{cause} {clock.start_of_day(ctx.now).isoformat()}"
    if run.reason in (Reason.CHANGED, Reason.MISSING):
        switch = ctx.switch_of(run)
        return switch_incident(run.reason, switch) if switch else f"{cause} {run.id}"
    return None


def switch_incident(reason: Reason, switch: Switch) -> str:
    """Return a name that stays the same until the routine is enabled again."""
    return f"{reason} {switch.project} {switch.routine} {switch.enabled_at.isoformat()}"


def deliver_pending(store: Store, settings: Settings) -> None:
    if not store.messages.any_undelivered():
        return
    with _outbox_lock():
        for message in store.messages.in_state(Delivery.SENDING):
            doubt = "its sender died, so it may or may not have arrived"
            _record(store, settings, message, Delivery.FAILED, doubt)
        while pending := store.messages.in_state(Delivery.PENDING):  # a failure posts an alert
            for message in pending:
                store.messages.update(message, state=Delivery.SENDING)
                _record(store, settings, message, *_deliver(store, settings, message))


def send_draft(store: Store, settings: Settings, draft: Message) -> Message:
    """Return the message with how it went. One that was not sent is still stored as a draft."""
    with _outbox_lock():
        with store.transaction():
            current = store.messages.get(draft.incident, draft.channel) or draft
            if current.state is not Delivery.DRAFT:
                return current
            store.messages.update(draft, state=Delivery.SENDING)
        state, error = _deliver(store, settings, draft)
        store.messages.update(draft, state=Delivery.DRAFT if error else state, error=error)
    return replace(draft, state=state, error=error)


def _outbox_lock() -> AbstractContextManager[None]:
    return locks.locked(paths.state_dir() / "outbox.lock")


def _record(
    store: Store, settings: Settings, message: Message, state: Delivery, error: str | None
) -> None:
    with store.transaction():
        message = store.messages.update(message, state=state, error=error)
        if state is Delivery.FAILED and message.kind in _OUTBOUND:
            _report_lost(store, settings, message)
    if error:
        _log.warning("'%s' did not reach %s: %s", message.title, message.channel, error)


def _report_lost(store: Store, settings: Settings, lost: Message) -> None:
    """Put the run in the inbox, and alert once until the channel has taken a message again."""
    run = store.runs.get(lost.run)
    ctx = Context.by_id(store, run.project, settings, lost.created_at) if run else None
    if run is None or ctx is None:
        return
    store.runs.update(run, unread=True)
    if not run.caller:
        incident = f"channel {lost.channel} after {store.messages.last_taken_by(lost.channel)}"
        body = f"The answer of {run.routine} is in `routines inbox`: {lost.error}."
        title = f"{lost.channel} is not taking messages"
        alert(ctx, run, incident, title, body, but=lost.channel)


def _deliver(store: Store, settings: Settings, message: Message) -> tuple[Delivery, str | None]:
    if message.kind in _OUTBOUND and not settings.outbound:
        return Delivery.REFUSED, OUTBOUND_OFF
    try:
        if message.kind is MessageKind.COMMENT:
            _comment(store, settings, message)
        elif message.kind is not MessageKind.OUTPUT:
            channels.send(settings, message.channel, message.title, message.body)
        elif (run := store.runs.get(message.run)) and (project := store.projects.get(run.project)):
            title, at = message.title, message.created_at
            append_to_digest(project, message.channel, title, message.body, at)
    except (RoutinesError, OSError) as error:
        return Delivery.FAILED, str(error)
    return Delivery.SENT, None


def _comment(store: Store, settings: Settings, message: Message) -> None:
    run = store.runs.get(message.run)
    if run and (ctx := Context.by_id(store, run.project, settings, message.created_at)):
        definition = ctx.library.automatic(run.routine)
        forge = ctx.forge(definition.routine if definition else None)
        PullRequest(forge, message.channel).comment(message.body, run.routine, run.id)
