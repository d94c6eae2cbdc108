"""The reply box's buttons, and the thread on a run's page."""

from msgspec import Struct
from starlette.requests import Request

from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import memory, replies
from routines_runner.operations.review import changes_of
from routines_runner.store.context import Context
from routines_runner.triggers.reply import checked_text
from routines_runner.views.descriptions import SPEAKERS
from routines_runner.web.actions import Done, Nothing, action
from routines_runner.web.site import named_run, run_url


class Said(Struct):
    text: str
    keep: bool = False


class ShownTurn(Struct, frozen=True):
    run: Run
    speaker: str | None
    changes: str | None


def thread_of(ctx: Context, run: Run) -> list[ShownTurn]:
    """Empty for a run that nobody has replied to."""
    runs = ctx.store.runs.thread(run)
    if len(runs) == 1 and not run.thread:
        return []
    return [ShownTurn(r, r.speaker and SPEAKERS[r.speaker], changes_of(ctx, r)) for r in runs]


@action(Said)
def reply(request: Request, said: Said) -> Done:
    """Only the owner's login reaches this route. A routine's token does not."""
    ctx, run = named_run(request)
    if said.keep:
        memory.add_guidance(ctx, run.routine, Speaker.OWNER, checked_text(said.text))
        return Done(f"Every later run of {run.routine} is told this.")
    ctx, to = replies.target(ctx, run.id)
    return Done(go=run_url(replies.reply_detached(ctx, to, Speaker.OWNER, said.text).id))


@action(Nothing)
def dismiss(request: Request, _: Nothing) -> Done:
    ctx, run = named_run(request)
    replies.dismiss(ctx, run.id)
    return Done("The question is dismissed.")
