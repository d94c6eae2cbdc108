"""Decide which queued runs start, by the pool, each routine's cap, holds and the pause."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from routines_runner.executors.workers import Slots, current_roster
from routines_runner.models.fleet import Roster
from routines_runner.models.holds import Hold, holds_on, subjects_of
from routines_runner.models.outcomes import Outcome, Reason, skipped
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Busy
from routines_runner.reports.overview import describe_hold, describe_pause
from routines_runner.scheduling import choices
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark


class Wait(Struct, frozen=True):
    cause: str  # it follows "waiting for"


Verdict = Wait | Outcome | None  # None starts the run


class Conditions(Struct, frozen=True):
    now: datetime
    max_parallel: int
    running: list[Run]
    holds: dict[str, Hold]
    roster: Roster
    pause: str | None = None
    agents_from: datetime | None = None

    @property
    def free(self) -> int:
        """The free slots in the pool. Remote runs use none."""
        return self.max_parallel - sum(run.runs_on is None for run in self.running)

    @property
    def to_probe(self) -> set[str]:
        """The engines whose failed login one run may try again now."""
        failed = (hold for hold in self.holds.values() if hold.reason is Reason.AUTH)
        return {hold.subject for hold in failed if hold.until <= self.now}

    def hold_on(self, run: Run, probed: Collection[str] = ()) -> Hold | None:
        """`probed` are the engines whose one run has been let through. A person's is never held."""
        holds = holds_on(self.holds, run.project, subjects_of(run), run.runs_on)
        open_to_it = self.to_probe.difference(probed) & {run.engine} if holds else ()
        return next((h for h in holds if not run.caller and h.subject not in open_to_it), None)

    def obstacle(self, run: Run, probed: Collection[str] = ()) -> str | None:
        """Say what keeps the run from its present engine and model."""
        if hold := self.hold_on(run, probed):
            return hold.cause
        workers = [worker for worker in self.roster.workers if run.runs_on in worker.labels]
        if workers and all(worker.pause_on(subjects_of(run), self.now) for worker in workers):
            return f"{run.choice} was paused on every `{run.runs_on}` worker"
        return None

    def choose(self, run: Run, probed: Collection[str] = ()) -> Run:
        """The run on the engine and model that its next attempt gets."""
        return choices.choose(run, lambda one: self.obstacle(one, probed)) if run.choices else run

    def worker_slots(self) -> Slots:
        return Slots(self.roster, self.running, self.now)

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
            describe_pause(store),
            store.marks.get(Mark.AGENTS_FROM, datetime),
        )


def allocate(queue: Iterable[Run], conditions: Conditions) -> Iterator[tuple[Run, Verdict]]:
    """A verdict for each ready run in turn, as if those before it had started."""
    busy = Counter(run.lane for run in conditions.running)
    started = list(conditions.running)
    free, slots = conditions.free, conditions.worker_slots()
    probed: set[str] = set()
    for queued in queue:
        run = conditions.choose(queued, probed)
        verdict = None if run.caller else _pause_or_hold(run, conditions, probed)
        if verdict is None and busy[run.lane] >= run.concurrency:
            verdict = Wait(f"its earlier run to end (`concurrency: {run.concurrency}`)")
        if verdict is None and any(_must_take_turns(run, other) for other in started):
            verdict = Wait("its earlier run to end, since a reply carries on from that")
        if verdict is None and run.runs_on and isinstance(lack := slots.take(run), str):
            verdict = Wait(lack)
        if verdict is None and not run.runs_on and free <= 0:
            verdict = Wait(f"a slot in the pool (`max_parallel = {conditions.max_parallel}`)")
        if verdict is None:
            busy[run.lane] += 1
            started.append(run)
        if verdict is None and not run.runs_on:
            free -= 1
            probed.add(run.engine)
        yield queued, verdict


def _must_take_turns(one: Run, other: Run) -> bool:
    """Whatever `concurrency` allows, a reply does not share its proposal with another run."""
    same = (one.lane, one.item_id) == (other.lane, other.item_id)
    return same and bool(one.thread or other.thread)


def _pause_or_hold(run: Run, conditions: Conditions, probed: set[str]) -> Verdict:
    """Apply the pause, holds and the wait after sleep to an unattended run."""
    waits = run.kind.when_busy is Busy.WAITS or run.attempts or run.request.only_time
    if pause := conditions.pause:
        return Wait(f"the pause to end. {pause}") if waits else skipped(Reason.PAUSED, pause)
    if hold := conditions.hold_on(run, probed):
        if hold.reason is Reason.AUTH and not waits:
            return skipped(Reason.HELD, describe_hold(hold))
        return Wait(f"a hold to lift. {describe_hold(hold)}")
    waking = conditions.agents_from and conditions.now < conditions.agents_from
    if waking and run.engine != "command" and not run.runs_on:
        return Wait("the network, since the machine has just woken")
    return None
