"""Gather the facts that `decide` goes by. This changes nothing."""

from datetime import timedelta

from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.kinds import kind_of
from routines_runner.models.decisions import End, Wait
from routines_runner.models.outcomes import Outcome
from routines_runner.models.routine import Routine, WhenPending
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.branch import ProposalBranch, pending_proposals
from routines_runner.scheduling.allocate import Conditions
from routines_runner.scheduling.budget import Budgets
from routines_runner.scheduling.decide import Backlog, Facts
from routines_runner.scheduling.queue import placement
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.store.context import Context

_HOUR = timedelta(hours=1)
_LONGEST_WAIT = timedelta(days=1)  # of an event in the queue; it keeps the search short


class FactFinder:
    """Gathers facts about one project's runs at one moment, and reads what they share once."""

    def __init__(self, ctx: Context, running: list[Run] | None = None) -> None:
        self._ctx = ctx
        self._conditions = Conditions.read(ctx.store, ctx.settings, ctx.now, running)
        self._budgets = Budgets(ctx)

    def about(self, run: Run, routine: Routine | Outcome, switch: Switch | None) -> Facts:
        """Return the facts about a run. It has a switch unless a person asked for it."""
        if isinstance(routine, Outcome):
            return Facts(run=run, routine=routine, switch=switch, conditions=self._conditions)
        placed = replace(run, **placement(self._ctx, run, routine))  # its file may have changed
        return Facts(
            run=placed,
            routine=routine,
            switch=switch,
            conditions=self._conditions,
            budgets=self._budgets.of(routine),
            unpriced=self._unpriced(placed, routine),
            runs_begun=self._runs_begun(run) if routine.max_runs else 0,
            events_left=self._events_left(run, switch),
            backlog=self._backlog(run, routine) if routine.max_pending else None,
            objection=self._objection(run),
        )

    def about_next_run(self, switch: Switch, trigger: Trigger = Trigger.SCHEDULE) -> Facts:
        """Return the facts about a run that the switch would start if it fired now."""
        now = self._ctx.now
        run = Run(
            project=switch.project,
            routine=switch.routine,
            trigger=trigger,
            occurrence="",
            due_at=now,
            not_before=now,
        )
        facts = self.about(run, read_routine(self._ctx, switch.routine, trigger), switch)
        # A real run goes by its branch instead, once it has looked whether that was merged.
        facts = replace(facts, unreviewed=self._unreviewed(facts))
        if not self._conditions.holds:
            return facts
        # A real run finds out by failing that a login is still bad, or a fallback is missing.
        return replace(
            facts,
            run=self._with_installed_choices(facts.run, switch),
            conditions=replace(self._conditions, probed=frozenset(self._conditions.holds)),
        )

    def _unpriced(self, run: Run, routine: Routine) -> str | None:
        has_budget = routine.budget or self._budgets.of(routine)
        if not (routine.is_agent and has_budget):
            return None
        choice = self._conditions.choose(run).choice
        if ENGINES[choice.engine].surely_has_no_price(choice.model, self._ctx.settings):
            return choice.model
        return None

    def _unreviewed(self, facts: Facts) -> str | None:
        routine = facts.routine
        if isinstance(routine, Outcome) or routine.when_pending is not WhenPending.SKIP:
            return None
        if routine.for_each or not routine.worktree:
            return None
        pending = ProposalBranch.of(self._ctx, facts.run).pending()
        return pending.branch if pending else None

    def _with_installed_choices(self, run: Run, switch: Switch) -> Run:
        installed = [
            choice
            for choice in run.choices
            if choice.engine == run.engine
            or ENGINES[choice.engine].find(self._ctx.settings, switch.search_path)
        ]
        return replace(run, choices=tuple(installed))

    def _runs_begun(self, run: Run) -> int:
        unfinished = self._ctx.store.runs.unfinished(run.project, run.routine)
        begun = [other for other in unfinished if other.attempts]
        return sum(other.traits.automatic and kind_of(other).uses_up_max_runs for other in begun)

    def _backlog(self, run: Run, routine: Routine) -> Backlog | None:
        """Return None unless the run would start an item that has no proposal yet."""
        if run.attempts or not kind_of(run).opens_proposals:
            return None
        if not (run.item_id or routine.for_each):
            return None
        waiting = {proposal.item for proposal in pending_proposals(self._ctx, run.routine)}
        if run.item_id and run.item_id in waiting:
            return None
        unfinished = self._ctx.store.runs.unfinished(run.project, run.routine)
        begun = [other for other in unfinished if other.attempts and other.item_id not in waiting]
        return Backlog(len(waiting), len(begun))

    def _events_left(self, run: Run, switch: Switch | None) -> int | None:
        if switch is None or not run.traits.is_event:
            return None
        ctx = self._ctx
        fired_after = max(ctx.now - _LONGEST_WAIT, switch.enabled_at)
        started = ctx.store.activity.events_started(
            run.project, run.routine, fired_after, ctx.now - _HOUR
        )
        return ctx.settings.max_events_per_hour - started

    def _objection(self, run: Run) -> Wait | End | None:
        kind = kind_of(run)
        if kind.must_wait(self._ctx, run):
            return Wait("the runs that were started with it")
        outcome = kind.reason_to_skip(self._ctx, run)
        return End(outcome) if outcome else None
