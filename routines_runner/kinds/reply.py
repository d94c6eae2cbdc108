"""A run that carries on from another, with what a person or a pull request said back."""

from msgspec.structs import replace

from routines_runner.kinds import unfinished
from routines_runner.kinds.memory import earlier_turns
from routines_runner.kinds.ordinary import OrdinaryKind, has_an_answer
from routines_runner.messages import outbox
from routines_runner.models import threads
from routines_runner.models.choices import Choice
from routines_runner.models.outcomes import Reason, Status, skipped
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.store.context import Context


class ReplyKind(OrdinaryKind):
    uses_up_max_runs = False  # the run that it carries on from has counted
    opens_proposals = False
    carries_on = True

    def choices(self, run: Run, routine: Routine) -> list[Choice]:
        """Stay on the engine that has its session, if the file still names that."""
        reply = run.request.reply
        assert reply
        on_its_engine = [choice for choice in routine.choices if choice.engine == reply.engine]
        return on_its_engine or routine.choices

    def session(self, ctx: Context, run: Run, routine: Routine) -> str | None:
        for turn in reversed(earlier_turns(ctx, run)):
            if turn.engine == run.engine and turn.session_id:
                return turn.session_id
        return None

    def adjust(self, ctx: Context, plan: RunPlan) -> RunPlan:
        if not plan.routine.is_agent or plan.resume_session is not None:
            return plan
        turns = earlier_turns(ctx, plan.run)
        if turns and turns[-1].was_dropped:  # so there never was a session
            return plan
        return replace(plan, lost_session=plan.run.thread)

    def looks_for_work(self, run: Run) -> bool:
        return False  # it has the item and the gate's output of the run that it answers

    def with_proposal(self, ctx: Context, plan: RunPlan, base: Start) -> Start:
        branch = ProposalBranch.of(ctx, plan.run)
        start = branch.start(plan, base)
        if plan.run.speaker is Speaker.PULL_REQUEST:
            pending = branch.pending()
            if pending is None or not pending.pull_request:
                raise Stop(skipped(Reason.SUPERSEDED, "Its pull request is no longer open."))
        return start

    def stopped_short(self, ctx: Context, plan: RunPlan) -> Run | None:
        return unfinished.of_thread(ctx, plan.run)

    def tell_people(self, ctx: Context, run: Run, routine: Routine | None) -> Run:
        """Also take what a person has replied to out of the inbox, unless the reply failed."""
        if run.succeeded and run.speaker is not Speaker.PULL_REQUEST:
            for turn in ctx.store.runs.thread(run):
                if turn.unread and turn.id != run.id:
                    ctx.store.runs.update(turn, unread=False)
        return super().tell_people(ctx, run, routine)

    def takes_over_from(self, ctx: Context, run: Run) -> list[Run]:
        if not run.succeeded or run.reason is Reason.EXPLAINED:
            return []
        thread = ctx.store.runs.thread(run)
        return [turn for turn in thread if turn.attempts and turn.status is Status.QUEUED]

    def post_answer(self, ctx: Context, run: Run, routine: Routine) -> None:
        """Answer a pull request there. Tell the channels only of the job done, or a new draft."""
        reply = run.request.reply
        assert reply
        if reply.speaker is Speaker.PULL_REQUEST:
            if has_an_answer(run) or run.status is Status.FAILED:
                outbox.post_comment(ctx, run, routine, reply.pull_request)
            return
        thread = ctx.store.runs.thread(run)
        if threads.is_done(run) and threads.does_the_job(run, thread):
            if has_an_answer(run):
                text = threads.text_for_others(run, run.answer, thread) or run.summary
                outbox.post_answer(ctx, run, routine, text)
        elif run.succeeded:
            outbox.replace_drafts(ctx, run, routine, thread)

    def leaves_all_as_it_was(self, run: Run) -> bool:
        return run.reason is Reason.EXPLAINED

    def is_the_routines_news(self, ctx: Context, run: Run) -> bool:
        """Whether its ending matters to others than the person who replied."""
        if run.traits.automatic and not run.succeeded:
            return True
        if not threads.is_done(run):
            return False
        if run.commit:
            return True
        return threads.does_the_job(run, ctx.store.runs.thread(run))
