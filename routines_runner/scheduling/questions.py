"""Open a run's question, and close it when a reply has dealt with it."""

from routines_runner.errors import command
from routines_runner.messages import outbox
from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.store.context import Context


def update_questions(ctx: Context, run: Run) -> Run:
    """Call it as the run ends. After a reply that failed, the question is still open."""
    if not run.succeeded:
        return run
    asks, is_repeat = run.reason is Reason.QUESTION, False
    still_open = ctx.store.runs.questions(run.project, run.routine)
    thread = ctx.store.runs.thread(run) if still_open else []
    dealt_with = {turn.question for turn in thread if run.answers(turn)}
    for earlier in still_open:
        is_repeat |= earlier.question == run.question
        if earlier.question in dealt_with:
            ctx.store.runs.update(earlier, asking=False, unread=False)
    is_watched = run.caller and run.thread  # whoever has just replied is waiting for it
    if asks and not (is_repeat or is_watched):
        body = f"{run.summary}\nAnswer with {command('reply', run.id)}."
        outbox.alert(ctx, run, f"question {run.id}", f"{run.routine} has a question", body)
    return ctx.store.runs.update(run, asking=True) if asks else run
