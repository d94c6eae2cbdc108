"""Tell a person that something waits for them, and how to answer it."""

from routines_runner.errors import command
from routines_runner.messages.outbox import alert
from routines_runner.models.entry_ids import Part, entry_id
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import abridged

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


def _with_link(ctx: Context, run: Run, lines: list[str]) -> str:
    return "\n".join(filter(None, [*lines, ctx.settings.web.page_of_run(run.id)]))
