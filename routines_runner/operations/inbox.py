"""Deal with what is in the inbox: approve it, deny it or mark it as read."""

from collections.abc import Sequence

from msgspec.structs import replace

from routines_runner.debts.paying import pay_now
from routines_runner.errors import UsageError, command
from routines_runner.messages import sending
from routines_runner.models.outcomes import Reason, Status, cancelled
from routines_runner.models.records import Delivery, Message
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations.authority import inside_a_run, require_a_person, require_the_owner
from routines_runner.operations.replies import checked_text
from routines_runner.scheduling import lifecycle
from routines_runner.scheduling.end import end_run
from routines_runner.store.context import Context
from routines_runner.system import daemon_ipc
from routines_runner.system.text import counted
from routines_runner.views.lookup import context_of, require_run
from routines_runner.views.report import Action, Line, Report, Step


def mark_all_read(projects: Sequence[Context]) -> Report[int]:
    count = sum(ctx.store.runs.mark_read(ctx.project.id) for ctx in projects)
    count += sum(ctx.store.debts.mark_read(ctx.project.id) for ctx in projects)
    return Report(count, [f"Marked {counted(count, 'run')} as read."])


def mark_read(ctx: Context, run: Run) -> None:
    """Mark a run as read, unless the reader is another run's agent."""
    if run.unread and not inside_a_run(ctx.store):
        ctx.store.runs.update(run, unread=False)


def approve(
    ctx: Context, run_id: str, note: str | None = None, speaker: Speaker = Speaker.OWNER
) -> Report[None]:
    """Queue a run that waits, or send its drafts."""
    require_a_person(ctx.store, "approve a run or a message")
    if note is not None:
        require_the_owner(ctx.store, speaker, "add a note")
        note = checked_text(note)
    with ctx.store.transaction():
        run, drafts = _awaiting(ctx, run_id)
        if not drafts:
            queued = _queue(ctx, run, note)
        elif note:
            fix = f"to have it rewritten, use {command('reply', run.id)}"
            raise UsageError(f"a draft is sent as it is, so it takes no note; {fix}")
        else:
            ctx.store.runs.update(run, unread=False)
    report = _send(ctx, run, drafts) if drafts else queued
    return replace(report, warnings=[*report.warnings, *pay_now(context_of(ctx, run), run.routine)])


def deny(ctx: Context, run_id: str) -> Report[None]:
    """Cancel a run that waits, or discard its drafts."""
    require_a_person(ctx.store, "deny a run or a message")
    with ctx.store.transaction():
        run, drafts = _awaiting(ctx, run_id)
        if not drafts:
            end_run(context_of(ctx, run), run, cancelled(Reason.DENIED, "A person denied it."))
            return Report(None, [f"Run {run.id} is denied."])
        ctx.store.runs.update(run, unread=False)
        for draft in drafts:
            ctx.store.messages.update(draft, state=Delivery.DENIED)
    return Report(None, [f"The draft of run {run.id} is discarded."])


def _awaiting(ctx: Context, run_id: str) -> tuple[Run, list[Message]]:
    """Return the run and its drafts. Raise if neither awaits approval."""
    run = require_run(ctx, run_id)
    drafts = [m for m in ctx.store.messages.of_run(run.id) if m.state is Delivery.DRAFT]
    if run.status is not Status.WAITING and not drafts:
        raise UsageError(f"run {run.id} awaits no approval; it is {run.verdict}")
    return run, drafts


def _queue(ctx: Context, run: Run, note: str | None) -> Report[None]:
    request = replace(run.request, approved=True, note=note)
    lifecycle.move(ctx, run, Status.QUEUED, request=request)
    warnings = []
    if not daemon_ipc.daemon_runs():
        warnings.append(Step("No daemon is running to start it", "run {}", Action.START_DAEMON))
    approved = f"Run {run.id} of {run.routine} is approved and queued."
    return Report(None, [approved], warnings=warnings)


def _send(ctx: Context, run: Run, drafts: list[Message]) -> Report[None]:
    messages = [sending.send_draft(ctx.store, ctx.settings, draft) for draft in drafts]
    lines: list[Line] = []
    for message in messages:
        cause = f", as {message.error}" if message.error else ""
        lines.append(f"To {message.channel}: {message.state}{cause}.")
    if any(message.error for message in messages):
        situation = "What was not sent is still a draft"
        lines.append(Step(situation, "{} tries again", Action.APPROVE, run.id))
    failed = any(message.state is not Delivery.SENT for message in messages)
    return Report(None, lines, failed=failed)
