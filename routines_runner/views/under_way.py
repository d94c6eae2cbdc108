"""Replies that have not ended, and so may yet change what a person is about to decide on."""

from collections.abc import Sequence

from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.store.context import Context


class ReplyUnderWayError(UsageStepError):
    pass


def replies_to(ctx: Context, proposal: Proposal) -> list[Run]:
    """Return those that may add to the proposal's branch."""
    work = (proposal.routine, proposal.item)
    return [run for run in _replies(ctx) if (run.routine, run.item_id) == work]


def replies_in_thread(ctx: Context, run: Run) -> list[Run]:
    """Return those in the run's thread, but for itself."""
    return [each for each in _replies(ctx) if each.thread_id == run.thread_id and each.id != run.id]


def require_no_reply(replies: Sequence[Run]) -> None:
    if replies:
        reply = replies[0]
        situation = f"a reply to it is {reply.status}"
        advice = "wait for that, or stop it with {}"
        raise ReplyUnderWayError(Step(situation, advice, Action.CANCEL, reply.id))


def _replies(ctx: Context) -> list[Run]:
    return [run for run in ctx.store.runs.unfinished_in(ctx.project.id) if run.request.reply]
