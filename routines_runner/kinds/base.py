"""What a kind of run decides, in the order in which a run comes to it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from routines_runner.kinds import items, sessions, unfinished
from routines_runner.kinds.memory import recall
from routines_runner.models.choices import Choice
from routines_runner.models.errands import Block
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan, RunResult, Stop
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Item, Run
from routines_runner.models.work import Start
from routines_runner.proposals.base import base_of
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.start import at_events_commit, fresh_base
from routines_runner.repo import branches
from routines_runner.repo.branches import head_commit
from routines_runner.repo.git import GitError
from routines_runner.run import log
from routines_runner.store.context import Context
from routines_runner.system import paths


class RunKind:
    """A run that looks at the routine's state and changes none of it.

    Every effect is an override in `OrdinaryKind`, so a kind leaves only the traces that it adds.
    """

    joins_the_team: ClassVar[bool] = False  # a shared routine's run is claimed on the remote
    sets_holds: ClassVar[bool] = False  # its result may pause an engine, or end such a pause
    uses_up_max_runs: ClassVar[bool] = False  # it counts as one of them, if it is automatic
    opens_proposals: ClassVar[bool] = False  # for new items, so `max_pending` applies
    carries_on: ClassVar[bool] = False  # from an earlier run, whose item and proposal it shares
    reaches_out: ClassVar[bool] = False  # after it, what the routine owes to others is tried
    awaits_review: ClassVar[bool] = False  # its refs may be the only copy of work that is wanted

    # In the queue.

    def choices(self, run: Run, routine: Routine) -> list[Choice]:
        """Return the engines and models that it may run on, the preferred one first."""
        return routine.choices

    def lane(self, run: Run) -> str:
        """Return a key for the runs of its project that share its `concurrency`."""
        return run.routine

    # At the claim.

    def own_routine(self) -> Routine | None:
        """Return the routine that the run brings with it. None has its file read."""
        return None

    def must_wait(self, ctx: Context, run: Run) -> bool:
        """Whether it stays queued although there is a slot for it."""
        return False

    def reason_to_skip(self, ctx: Context, run: Run) -> Outcome | None:
        return None

    def log_path(self, ctx: Context, run: Run, running: Sequence[Run]) -> str:
        """Choose the file for its log."""
        return str(paths.state_folder("tries") / f"{run.id}.log")

    def session(self, ctx: Context, run: Run, routine: Routine) -> str | None:
        """Return the agent session that it continues."""
        return sessions.of_routine(ctx, run, routine)

    def adjust(self, ctx: Context, plan: RunPlan) -> RunPlan:
        """Change the plan that the claim has made, before it is stored."""
        return plan

    # Before the attempt. Each of these may raise `Stop`.

    def looks_for_work(self, run: Run) -> bool:
        """Whether `gate` and `for_each` are asked."""
        return not run.request.screened

    def gate_commit(self, plan: RunPlan) -> str | None:
        """Return the commit that `gate` and `for_each` are asked about.

        Only `fetch` reaches for the network here, as a gate may be checked every minute.
        """
        if not plan.routine.worktree:
            return head_commit(plan.project)
        if plan.run.request.start_commit:
            return plan.run.request.start_commit
        with suppress(GitError, Stop):  # the run says what is wrong, if its gate finds work
            if plan.routine.fetch:
                return fresh_base(plan.project, plan.routine).base_commit
            return branches.resolve_base(plan.project, base_of(plan.project, plan.routine))
        return None

    def take_item(
        self, ctx: Context, plan: RunPlan, listed: Sequence[Item], room: int
    ) -> Run | None:
        """Give the run one of the listed items. None if there is none for it.

        `room` is how many more runs the routine's queue can take.
        """
        return items.look_at_items(ctx, plan.run, listed)

    def situate(self, ctx: Context, plan: RunPlan) -> RunPlan:
        """Complete the plan with its start and its memory."""
        if plan.routine.worktree:
            plan = replace(plan, start=self.start(ctx, plan))
        return replace(plan, memory=recall(ctx, plan))

    def start(self, ctx: Context, plan: RunPlan) -> Start:
        """Return what its worktree starts from: a base, the pending proposal, unfinished work."""
        if earlier := plan.run.request.work_to_resume:
            return earlier.start
        start = self.with_proposal(ctx, plan, self.base(plan))
        if stopped := self.stopped_short(ctx, plan):
            return ProposalBranch.of(ctx, plan.run).with_unfinished(plan, start, stopped)
        return start

    def base(self, plan: RunPlan) -> Start:
        start = fresh_base(plan.project, plan.routine)
        if plan.run.request.start_commit:
            return at_events_commit(plan.project, start, plan.run)
        return start

    def with_proposal(self, ctx: Context, plan: RunPlan, base: Start) -> Start:
        if plan.routine.when_pending is WhenPending.CONTINUE:
            return ProposalBranch.of(ctx, plan.run).preview(plan, base)
        return base

    def stopped_short(self, ctx: Context, plan: RunPlan) -> Run | None:
        """Return the earlier run whose unproposed changes it carries on from."""
        return unfinished.of_same_job(ctx, plan)

    # During it.

    def check_nested_run(self, name: str) -> None:
        """Raise if its steps may not trigger the routine of that name."""

    # After it.

    def keep(self, ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
        """Keep the notes and the changes of an attempt. It must be safe to repeat."""
        return result

    def explain(self, plan: RunPlan, result: RunResult) -> RunResult:
        """Return the result as the history is to have it."""
        return result

    # In the transaction that ends the run.

    def tell_people(self, ctx: Context, run: Run, routine: Routine | None) -> Run:
        """Put it in the inbox, and post its messages."""
        return run

    def take_requests(
        self, ctx: Context, run: Run, routine: Routine, asked: Sequence[Block]
    ) -> Run:
        """Put the actions that a successful run has asked for in the outbox."""
        return run

    def takes_over_from(self, ctx: Context, run: Run) -> list[Run]:
        """Return the runs whose next attempt it has made needless."""
        return []

    def leaves_all_as_it_was(self, run: Run) -> bool:
        """Whether nothing more follows from its ending, not even for its switch."""
        return False

    def release(self, ctx: Context, run: Run) -> Run:
        """Give up the item that it took, and close the questions that it has dealt with."""
        return run

    def is_the_routines_news(self, ctx: Context, run: Run) -> bool:
        """Whether its ending fires `after`, and counts for or against the routine."""
        return False

    # Long after.

    def check_reply(self, run: Run) -> None:
        """Raise if nobody can reply to it."""

    def check_review(self, run: Run) -> None:
        """Raise if its changes could never be accepted or rejected."""

    def forget_log(self, path: str) -> None:
        """Remove what the state folder has of its log, when its project is forgotten."""
        log.remove(path)
