"""Tell a person that something waits for them, and how to answer it."""

from routines_runner.errors import command
from routines_runner.messages.outbox import alert
from routines_runner.models.entry_ids import Part, entry_id
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import abridged, counted

_CAUSE_BYTES = 1000


def alert_about_question(ctx: Context, run: Run) -> None:
    lines = [run.summary_and_warnings, f"Answer with {command('reply', run.id)}."]
    whole = "" if run.answer.strip() == run.summary else run.answer
    title = f"{run.routine} has a question"
    alert(ctx, run, f"question {run.id}", title, _with_link(ctx, run, lines), details=whole)


def alert_about_approval(ctx: Context, run: Run) -> None:
    """Post one alert a day for a routine, and another once a person has decided on a run."""
    today = clock.start_of_day(ctx.now)
    decided = ctx.store.runs.last_decided(run.project, run.routine, today)
    incident = f"approval {run.project} {run.routine} {decided.id if decided else ''} {today}"
    entry = entry_id(run.id, Part.APPROVAL)
    lines = [
        f"Its {run.trigger} run waits for you.",
        f"{command('accept', entry)} starts it, and {command('reject', entry)} cancels it.",
        "Until you decide, more of its runs join it in `routines inbox` with no alert today.",
    ]
    title = f"{run.routine} awaits your approval"
    cause = abridged(run.request.cause, _CAUSE_BYTES)
    alert(ctx, run, incident, title, _with_link(ctx, run, lines), details=cause)


def alert_about_actions(ctx: Context, run: Run, drafts: list[Message]) -> None:
    if run.caller:  # who has been told
        return
    title = f"{run.routine} asks for {counted(len(drafts), 'action')}"
    lines = [f"{command('review', run.routine)} shows each, and lets you accept or decline it."]
    listed = "\n".join(f"{draft.entry_id} {draft.channel}: {draft.gist}" for draft in drafts)
    alert(ctx, run, f"actions {run.id}", title, _with_link(ctx, run, lines), details=listed)


def alert_about_failed_action(ctx: Context, run: Run, message: Message) -> None:
    """Post one alert a day for a routine, as one cause often fails all of its actions."""
    incident = f"failed action {run.project} {run.routine} {clock.start_of_day(ctx.now)}"
    lines = [f"{message.miss}: {message.error}.", f"See {command('show', message.entry_id)}."]
    alert(ctx, run, incident, f"An action of {run.routine} needs you", _with_link(ctx, run, lines))


def _with_link(ctx: Context, run: Run, lines: list[str]) -> str:
    return "\n".join(filter(None, [*lines, ctx.settings.web.page_of_run(run.id)]))
