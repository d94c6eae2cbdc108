"""A run that does the routine's job, whatever fired it."""

from collections.abc import Sequence

from routines_runner.kinds import items, listings, unfinished
from routines_runner.kinds.base import RunKind
from routines_runner.kinds.keeping import keep_results
from routines_runner.kinds.questions import update_questions
from routines_runner.messages import errands, outbox
from routines_runner.models import threads
from routines_runner.models.errands import Block
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, RunResult, Stop
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Item, Run
from routines_runner.models.work import Start
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.run import log
from routines_runner.store.context import Context


class OrdinaryKind(RunKind):
    joins_the_team = True
    sets_holds = True
    uses_up_max_runs = True
    opens_proposals = True
    reaches_out = True
    awaits_review = True

    def log_path(self, ctx: Context, run: Run, running: Sequence[Run]) -> str:
        # A run that was claimed in the same second may not have made its file yet.
        taken = {other.log or "" for other in running}
        return log.choose_path(ctx.project, run.routine, ctx.now, taken)

    def take_item(
        self, ctx: Context, plan: RunPlan, listed: Sequence[Item], room: int
    ) -> Run | None:
        listings.record(ctx, plan, listed)
        return items.reserve_items(ctx, plan.run, listed, room)

    def with_proposal(self, ctx: Context, plan: RunPlan, base: Start) -> Start:
        _refuse_rejected_start(ctx, plan.run)
        waits = plan.routine.when_pending is WhenPending.SKIP and plan.run.attempts == 1
        return ProposalBranch.of(ctx, plan.run).start(plan, base, waits_for_review=waits)

    def keep(self, ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
        return unfinished.hand_on(ctx, plan, keep_results(ctx, plan, result))

    def tell_people(self, ctx: Context, run: Run, routine: Routine | None) -> Run:
        if _is_worth_reading(run):
            run = ctx.store.runs.update(run, unread=True)
        if routine:
            self.post_answer(ctx, run, routine)
        outbox.alert_about_ending(ctx, run)
        return run

    def take_requests(
        self, ctx: Context, run: Run, routine: Routine, asked: Sequence[Block]
    ) -> Run:
        return errands.post(ctx, run, routine, asked)

    def release(self, ctx: Context, run: Run) -> Run:
        run = update_questions(ctx, run)
        items.release(ctx, run)
        unfinished.release(ctx, run)
        return run

    def post_answer(self, ctx: Context, run: Run, routine: Routine) -> None:
        """Post its answer to those whom it is for."""
        if threads.is_done(run) and has_an_answer(run):
            outbox.post_answer(ctx, run, routine, run.answer or run.summary)

    def is_the_routines_news(self, ctx: Context, run: Run) -> bool:
        return True

    def forget_log(self, path: str) -> None:
        log.remove_copy(path)  # the log itself is the project's


def _refuse_rejected_start(ctx: Context, run: Run) -> None:
    """Skip a follower that would build on work which was turned down while it waited."""
    if run.request.start_base is None or run.attempts > 1:
        return
    rejected = ctx.store.proposals.rejected_with(run.project, run.request.start_commit or "")
    if rejected:
        summary = f"It was to build on {rejected.branch}, which has been rejected."
        raise Stop(skipped(Reason.SUPERSEDED, summary))


def has_an_answer(run: Run) -> bool:
    return run.succeeded and run.reason is not Reason.QUIET


def _is_worth_reading(run: Run) -> bool:
    if run.was_dropped:
        return True
    if run.traits.is_owed and run.succeeded and run.request.depth == 0:
        return True  # the person who accepted it waits to hear, even that there was nothing to do
    if run.reason is Reason.QUIET:
        return run.checkout_changes > 0 or bool(run.request.cuts)
    return run.has_a_result
