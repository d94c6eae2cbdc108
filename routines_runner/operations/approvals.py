"""Let a waiting run start or not, and send a run's drafts or not."""

from msgspec.structs import replace

from routines_runner.debts import sending
from routines_runner.debts.paying import pay_now
from routines_runner.errors import UsageError
from routines_runner.models.outcomes import Reason, Status, cancelled
from routines_runner.models.records import Delivery, Message
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations.authority import require_the_owner
from routines_runner.operations.replies import checked_text
from routines_runner.scheduling import lifecycle
from routines_runner.scheduling.end import end_run
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc
from routines_runner.views.report import Action, Line, Report, Step
from routines_runner.views.under_way import replies_in_thread, require_no_reply


def approve_run(ctx: Context, run: Run, note: str | None, speaker: Speaker) -> Report[Run]:
    """Queue a run that waits. A note is the owner's instruction to it."""
    if note is not None:
        require_the_owner(ctx.store, speaker, "add a note")
        note = checked_text(note)
    with ctx.store.transaction():
        run = _still_waiting(ctx, run)
        request = replace(run.request, approved=True, note=note)
        run = lifecycle.move(ctx, run, Status.QUEUED, request=request)
    warnings: list[Line] = []
    if not daemon_ipc.daemon_runs():
        warnings.append(Step("No daemon is running to start it", "run {}", Action.START_DAEMON))
    warnings += pay_now(ctx, run.routine)
    return Report(
        run, [f"Run {run.id} of {run.routine} is approved and queued."], warnings=warnings
    )


def deny_run(ctx: Context, run: Run) -> Report[None]:
    with ctx.store.transaction():
        end_run(ctx, _still_waiting(ctx, run), cancelled(Reason.DENIED, "A person denied it."))
    return Report(None, [f"Run {run.id} is denied."])


def send_drafts(ctx: Context, run: Run, text: str | None = None) -> Report[None]:
    """Send them, with `text` in place of the run's."""
    with sending.holding_the_outbox(ctx):
        with ctx.store.transaction():
            drafts = _take_drafts(ctx, run)
            if text is not None:
                drafts = [ctx.store.messages.set_body(draft, text) for draft in drafts]
        tries = [sending.send_draft(ctx, draft) for draft in drafts]
    messages = [replace(sent.message, state=sent.state) for sent in tries]
    lines: list[Line] = [_describe_sent(message) for message in messages]
    if any(message.is_in_doubt for message in messages):
        advice = "look whether it arrived, as {} sends it again"
        lines.append(Step("What is in doubt is still a draft", advice, Action.APPROVE, run.id))
    elif any(message.error for message in messages):
        situation = "What was not sent is still a draft"
        lines.append(Step(situation, "{} tries again", Action.APPROVE, run.id))
    failed = any(message.state is not Delivery.SENT for message in messages)
    return Report(None, lines, warnings=pay_now(ctx, run.routine), failed=failed)


def discard_drafts(ctx: Context, run: Run) -> Report[None]:
    with ctx.store.transaction():
        for draft in _take_drafts(ctx, run):
            ctx.store.messages.update(draft, state=Delivery.DENIED)
    return Report(None, [f"The draft of run {run.id} is discarded."])


def _describe_sent(message: Message) -> str:
    state = "in doubt" if message.is_in_doubt else message.state
    cause = f", as {message.error}" if message.error else ""
    return f"To {message.channel}: {state}{cause}."


def _still_waiting(ctx: Context, run: Run) -> Run:
    run = ctx.store.runs.fresh(run)
    if run.status is not Status.WAITING:
        raise UsageError(f"run {run.id} awaits no approval; it is {run.verdict}")
    return run


def _take_drafts(ctx: Context, run: Run) -> list[Message]:
    """Return the run's drafts, and mark it as read. Raise if they are gone, or may yet change."""
    drafts = [m for m in ctx.store.messages.of_run(run.id) if m.is_a_draft]
    if not drafts:
        raise UsageError(f"run {run.id} has no draft that awaits approval")
    require_no_reply(replies_in_thread(ctx, run))
    ctx.store.runs.update(run, unread=False)
    return drafts
