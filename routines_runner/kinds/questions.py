"""Open a run's question, and close it when a reply has dealt with it."""

from routines_runner.messages import waiting
from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.store.context import Context


def update_questions(ctx: Context, run: Run) -> Run:
    """Close the questions that an ended run has answered, and open its own if it asked one."""
    if not run.succeeded:  # after a reply that failed, the question is still open
        return run
    still_open = ctx.store.runs.questions(run.project, run.routine)
    _close_answered(ctx, run, still_open)
    if run.reason is not Reason.QUESTION:
        return run
    is_repeat = any(earlier.question == run.question for earlier in still_open)
    is_watched = run.caller and run.thread  # whoever has just replied is waiting for it
    if not (is_repeat or is_watched):
        waiting.alert_about_question(ctx, run)
    return ctx.store.runs.update(run, asking=True)


def _close_answered(ctx: Context, run: Run, still_open: list[Run]) -> None:
    if not still_open:
        return
    answered = {turn.question for turn in ctx.store.runs.thread(run) if run.answers(turn)}
    for earlier in still_open:
        if earlier.question in answered:
            ctx.store.runs.update(earlier, asking=False, unread=False)
