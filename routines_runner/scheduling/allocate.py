"""Decide which queued runs start, by the pool, each routine's cap, holds and the pause."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.executors import executor_of
from routines_runner.executors.capacity import Capacity
from routines_runner.executors.workers import current_roster
from routines_runner.kinds import kind_of
from routines_runner.models.decisions import End, Go, Wait
from routines_runner.models.fleet import Roster
from routines_runner.models.holds import Hold, holds_on, subjects_of
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Line, Step, without_advice
from routines_runner.models.triggers import Busy
from routines_runner.scheduling import choices
from routines_runner.settings import Settings
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store


class Conditions(Struct, frozen=True):
    """What holds for every run at one moment."""

    now: datetime
    max_parallel: int
    running: list[Run]
    holds: dict[str, Hold]
    roster: Roster
    pause: Line | None = None
    agents_from: datetime | None = None
    probed: frozenset[str] = frozenset()  # subjects whose failed login a run is already testing

    def holds_on(self, run: Run) -> list[Hold]:
        """Return the holds that keep the run back. A person's run is never held."""
        if run.caller or not self.holds:
            return []
        holds = holds_on(self.holds, run.project, executor_of(run).hold_subjects(run))
        return [hold for hold in holds if not self._lets_through(hold)]

    def _lets_through(self, hold: Hold) -> bool:
        """Whether it is time for one run to test a failed login, and none is doing so."""
        if hold.reason is not Reason.AUTH:
            return False
        return hold.until <= self.now and hold.subject not in self.probed

    def why_unavailable(self, run: Run) -> str | None:
        """Say what keeps the run from its present engine and model."""
        if holds := self.holds_on(run):
            return holds[0].cause
        return executor_of(run).why_unavailable(run, self.roster, self.now)

    def choose(self, run: Run) -> Run:
        """Return the run on the engine and model that its next attempt gets."""
        return choices.choose(run, self.why_unavailable) if run.choices else run

    def after_starting(self, run: Run) -> "Conditions":
        probed = self.probed
        if executor_of(run).runs_engines_here:
            probed = probed.union(subjects_of(run))
        return replace(self, running=[*self.running, run], probed=probed)

    def worker_for(self, run: Run) -> str | None:
        """Return the name of the worker that takes a run which may start. None is this machine."""
        return executor_of(run).worker_for(run, self.capacity())

    def capacity(self) -> Capacity:
        return Capacity(self.max_parallel, self.roster, self.running, self.now)

    @classmethod
    def read(
        cls, store: Store, settings: Settings, now: datetime, running: list[Run] | None = None
    ) -> "Conditions":
        return cls(
            now,
            settings.max_parallel,
            store.runs.running() if running is None else running,
            store.holds.active(now),
            current_roster(store, settings, now),
            about_pause(store),
            store.key_values.get(StateKey.AGENTS_FROM, datetime),
        )


def describe_pause(store: Store) -> str | None:
    pause = about_pause(store)
    return str(pause) if pause else None


def about_pause(store: Store) -> Line | None:
    """Say why no automatic run starts, and what to do about it."""
    if store.key_values.get(StateKey.PAUSED, bool):
        return Step("Automatic runs are paused", "run {}", Action.RESUME)
    if store.key_values.get(StateKey.DAEMON_DISABLED, bool):
        return "The daemon has ROUTINES_DISABLE set; restart it without that."
    return None


def allocate(queue: Iterable[Run], conditions: Conditions) -> Iterator[tuple[Run, Go | Wait | End]]:
    """Decide for each ready run in turn, as if those before it had started."""
    return _allocate(queue, conditions, conditions.capacity())


def ready_among(queue: Iterable[Run], conditions: Conditions) -> Iterator[Run]:
    """Yield the runs that start or are skipped. The queue is read only until the pool is full."""
    capacity = conditions.capacity()
    if capacity.is_used_up:
        return
    for run, decision in _allocate(queue, conditions, capacity):
        if not isinstance(decision, Wait):
            yield run
        if capacity.is_used_up:
            return


def _allocate(
    queue: Iterable[Run], conditions: Conditions, capacity: Capacity
) -> Iterator[tuple[Run, Go | Wait | End]]:
    for queued in queue:
        run = conditions.choose(queued)
        obstacle = _pause_or_hold(run, conditions)
        if obstacle is None:
            obstacle = _earlier_run(run, conditions)
        if obstacle is None:
            obstacle = executor_of(run).take_slot(run, capacity)
        if obstacle is None:
            conditions = conditions.after_starting(run)
            yield queued, Go()
        else:
            yield queued, obstacle


def _pause_or_hold(run: Run, conditions: Conditions) -> Wait | End | None:
    """Apply the pause, holds and the wait after sleep to an unattended run."""
    if run.caller:
        return None
    if conditions.pause:
        pause = without_advice(conditions.pause)
        if _may_be_skipped(run):
            return End(skipped(Reason.PAUSED, pause))
        return Wait(f"the pause to end. {pause}", Reason.PAUSED)
    if holds := conditions.holds_on(run):
        hold = holds[0]
        if hold.reason is Reason.AUTH and _may_be_skipped(run):
            return End(skipped(Reason.HELD, hold.situation))
        return Wait(f"a hold to lift. {hold.situation}", Reason.HELD)
    is_waking = conditions.agents_from and conditions.now < conditions.agents_from
    if is_waking and not run.is_command and executor_of(run).runs_engines_here:
        return Wait("the network, since the machine has just woken")
    return None


def _may_be_skipped(run: Run) -> bool:
    """Whether another due time will make up for it."""
    if run.attempts or run.request.only_time:
        return False
    return run.traits.when_busy is not Busy.WAITS


def _earlier_run(run: Run, conditions: Conditions) -> Wait | None:
    """Apply `concurrency`. Whatever that allows, a run that carries on has its item alone."""
    kind = kind_of(run)
    lane = kind.lane(run)
    of_project = [other for other in conditions.running if other.project == run.project]
    earlier = [other for other in of_project if kind_of(other).lane(other) == lane]
    if len(earlier) >= run.concurrency:
        return Wait(f"its earlier run to end (`concurrency: {run.concurrency}`)")
    for other in earlier:
        if other.item_id == run.item_id and (kind.carries_on or kind_of(other).carries_on):
            return Wait("its earlier run to end, since a reply carries on from that")
    return None
