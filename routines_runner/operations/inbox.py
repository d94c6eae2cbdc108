"""List what awaits a person, and approve or deny it."""

from msgspec.structs import replace

from routines_runner.errors import UsageError, command
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Reason, Status, cancelled
from routines_runner.models.records import Delivery, Message
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations.authority import inside_a_run, require_a_person, require_the_owner
from routines_runner.scheduling import lifecycle
from routines_runner.scheduling.end import end_run
from routines_runner.store.context import Context
from routines_runner.triggers.reply import checked_text
from routines_runner.views.lookup import context_of, require_run, routine_name


def mark_all_read(ctx: Context, name: str | None = None) -> int:
    return ctx.store.runs.mark_read(ctx.project.id, name and routine_name(ctx, name))


def mark_read(ctx: Context, run: Run) -> None:
    """What an agent reads, no person has seen."""
    if run.unread and not inside_a_run(ctx.store):
        ctx.store.runs.update(run, unread=False)


def approve(
    ctx: Context, run_id: str, note: str | None = None, speaker: Speaker = Speaker.OWNER
) -> Run | list[Message]:
    """The run that is now queued, or the drafts with how their sending went."""
    require_a_person(ctx.store, "approve a run or a message")
    if note is not None:
        require_the_owner(ctx.store, speaker, "add a note")
        note = checked_text(note)
    with ctx.store.transaction():
        run, drafts = _awaiting(ctx, run_id)
        if not drafts:
            request = replace(run.request, approved=True, note=note)
            return lifecycle.move(ctx, run, Status.QUEUED, request=request)
        if note:
            fix = f"to have it rewritten, use {command('reply', run.id)}"
            raise UsageError(f"a draft is sent as it is, so it takes no note; {fix}")
        ctx.store.runs.update(run, unread=False)
    return [outbox.send_draft(ctx.store, ctx.settings, draft) for draft in drafts]


def deny(ctx: Context, run_id: str) -> Run | list[Message]:
    require_a_person(ctx.store, "deny a run or a message")
    with ctx.store.transaction():
        run, drafts = _awaiting(ctx, run_id)
        if not drafts:
            return end_run(
                context_of(ctx, run), run, cancelled(Reason.DENIED, "A person denied it.")
            )
        ctx.store.runs.update(run, unread=False)
        return [ctx.store.messages.update(draft, state=Delivery.DENIED) for draft in drafts]


def _awaiting(ctx: Context, run_id: str) -> tuple[Run, list[Message]]:
    run = require_run(ctx, run_id)
    drafts = [m for m in ctx.store.messages.of_run(run.id) if m.state is Delivery.DRAFT]
    if run.status is not Status.WAITING and not drafts:
        raise UsageError(f"run {run.id} awaits no approval; it is {run.verdict}")
    return run, drafts
