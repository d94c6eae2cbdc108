"""Each routine's state, problems and next run, for lists, pages and the registry.

An enabled routine's state is what `decide` would say of its next run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.words import brief
from routines_runner.definition.grants import describe_drift, describe_excess
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.models.decisions import RUNAWAY, End, NeedsApproval, Obstacle
from routines_runner.models.holds import describe_hold
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason, Switch
from routines_runner.scheduling.decide import Facts, obstacles
from routines_runner.scheduling.facts import FactFinder
from routines_runner.scheduling.gate_faults import describe_gate_fault
from routines_runner.scheduling.routine_file import how_to_bring_back, read_routine
from routines_runner.store.context import Context


class State(StrEnum):
    ON = "on"
    OFF = "off"
    HELD = "held"  # on, but its automatic runs do not start
    INVALID = "invalid"


class Consent(StrEnum):
    APPROVAL = "approval"  # of the run
    REVIEW = "review"  # of the pending proposal


# The obstacles that give a routine its state, the most pressing first. The others soon pass.
_STATES: dict[str, State] = {
    Reason.MISSING: State.INVALID,
    Reason.INVALID: State.INVALID,
    Reason.CHANGED: State.HELD,
    RUNAWAY: State.HELD,
    Reason.PAUSED: State.HELD,
    Reason.HELD: State.HELD,
}


class Overview(Struct, frozen=True, kw_only=True):
    name: str
    file: str | None
    routine: Routine | None
    switch: Switch | None
    state: State
    reason: str | None
    last_run: Run | None
    next_run: datetime | None
    problems: list[str]
    obstacles: tuple[Obstacle, ...] = ()  # in the way of an automatic run now, if it is enabled
    gate_fault: str | None = None  # it is among the problems too
    awaited: Run | None = None  # a run that waits for approval, or else for an answer

    @property
    def enabled(self) -> bool:
        return bool(self.switch and self.switch.enabled)

    @property
    def personal(self) -> bool:
        return bool(self.routine and self.routine.personal)

    @property
    def has_drifted(self) -> bool:
        """Whether its file has a cadence or triggers that are not armed yet."""
        if not (self.switch and self.switch.enabled and self.routine):
            return False
        return describe_drift(self.switch, self.routine) is not None

    @property
    def skip(self) -> End | None:
        """Why its runs are skipped for the time being, as they are once a budget is spent."""
        return _passing_skip(self.obstacles)

    @property
    def next_run_needs(self) -> Consent | None:
        """What a person has to give, for its next automatic run to start."""
        if NeedsApproval() in self.obstacles:
            return Consent.APPROVAL
        if any(obstacle.reason is Reason.PENDING_REVIEW for obstacle in self.obstacles):
            return Consent.REVIEW
        return None

    @property
    def is_gated(self) -> bool:
        """Whether its due times are only checks for work."""
        return bool(self.routine and (self.routine.gate or self.routine.for_each))

    @property
    def lifespan(self) -> Lifespan:
        return Lifespan.of(self.routine, self.switch)

    @property
    def triggers(self) -> Triggers | None:
        """Those that are armed, or else those that `enable` would arm."""
        if self.switch and self.switch.enabled:
            return self.switch.armed
        return self.routine.triggers if self.routine else None

    @property
    def cadence(self) -> Cadence | None:
        return self.triggers.cadence if self.triggers else None

    @property
    def cadence_text(self) -> str:
        triggers = self.triggers
        if triggers is None:
            return ""
        if triggers.is_on_demand() and self.next_run:
            return "later, once"
        parts = [*triggers.events, *self.lifespan.briefly()]
        if not (triggers.cadence.on_demand and triggers.events):
            parts.insert(0, brief(triggers.cadence))
        return "; ".join(parts)


class Overviews:
    """Builds each routine's `Overview`, and reads what they share only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._finder = FactFinder(ctx)
        self._switches = {s.routine: s for s in ctx.store.switches.of_project(ctx.project.id)}
        self._questions = {run.routine: run for run in ctx.store.runs.questions(ctx.project.id)}
        self._unfinished: dict[str, list[Run]] = defaultdict(list)
        for run in ctx.store.runs.unfinished_in(ctx.project.id):
            self._unfinished[run.routine].append(run)

    def all(self, also: Iterable[str] = ()) -> list[Overview]:
        """Return those of the project's files, of all that are in use, and of these names.

        Loops and reminders show while they have runs to come, and personal routines once enabled.
        """
        library = self._ctx.library
        names = {*library.disk.names(), *also}
        names.update(name for name, switch in self._switches.items() if switch.enabled)
        names.update(name for name, runs in self._unfinished.items() if runs)
        names.update(name for name in library.personal.names() if name in self._switches)
        last = self._ctx.store.runs.last_of_each(self._ctx.project.id, names)
        return [self._of(name, last.get(name)) for name in sorted(names, key=folded)]

    def one(self, name: str) -> Overview:
        return self._of(name, self._ctx.store.runs.last(self._ctx.project.id, name))

    def _of(self, name: str, last_run: Run | None) -> Overview:
        switch = self._switches.get(name)
        if switch and switch.enabled:
            return self._of_enabled(switch, last_run)
        return self._as_if_off(name, self._ctx.library.on_disk(name), switch, last_run)

    def _as_if_off(
        self, name: str, definition: Definition | None, switch: Switch | None, last_run: Run | None
    ) -> Overview:
        routine = definition.routine if definition else None
        if definition:
            problems = [str(problem) for problem in definition.problems]
        else:
            problems = [f"its file is gone; {how_to_bring_back(self._ctx, name)}"]
        waiting = (run for run in self._unfinished[name] if run.status is Status.WAITING)
        return Overview(
            name=name,
            file=definition.file if definition else None,
            routine=routine,
            switch=switch,
            state=State.OFF if routine else State.INVALID,
            reason=switch.reason if switch else None,
            last_run=last_run,
            next_run=min(self._planned_times(name), default=None),
            problems=problems,
            awaited=next(waiting, self._questions.get(name)),
        )

    def _of_enabled(self, switch: Switch, last_run: Run | None) -> Overview:
        name = switch.routine
        definition = self._ctx.library.automatic(name)
        facts = self._finder.about_next_run(switch)
        found = tuple(obstacles(facts))
        reasons = {obstacle.reason for obstacle in found}
        if Reason.DISABLED in reasons:  # it has completed, and the daemon has yet to notice
            switch = replace(switch, enabled=False, reason=OffReason.COMPLETED, next_due=None)
            return self._as_if_off(name, definition, switch, last_run)

        overview = self._as_if_off(name, definition, switch, last_run)
        reason = next((reason for reason in _STATES if reason in reasons), None)
        state = _STATES[reason] if reason else State.ON
        problems = overview.problems
        gate_fault = None
        if definition is None:
            problems = [f"it is enabled, but {problem}" for problem in problems]
        elif definition.routine:
            problems += _problems(facts, switch, reason)
            gate_fault = describe_gate_fault(self._ctx, switch, definition.routine)
        if gate_fault:
            problems.append(gate_fault)
        if reason is Reason.HELD:
            reason = facts.conditions.holds_on(facts.run)[0].reason
        due = _next_due(switch, overview.lifespan, _passing_skip(found))
        return replace(
            overview,
            state=state,
            reason=reason,
            next_run=min(filter(None, [due, overview.next_run]), default=None),
            problems=problems,
            obstacles=found,
            gate_fault=gate_fault,
        )

    def _planned_times(self, name: str) -> Iterator[datetime]:
        """Yield the times that a person has chosen for its runs, unless a run is to be skipped."""
        for run in self._unfinished[name]:
            if run.traits.planned and run.status is Status.QUEUED:
                routine = read_routine(self._ctx, name, run.trigger)
                skip = _passing_skip(obstacles(self._finder.about(run, routine, None)))
                if not (skip and skip.until and run.not_before < skip.until):
                    yield run.not_before


def _problems(facts: Facts, switch: Switch, reason: str | None) -> Iterator[str]:
    """Yield what a person should know of an enabled routine that has this reason for its state."""
    routine = facts.routine
    if not isinstance(routine, Routine):
        return
    if drift := describe_drift(switch, routine):
        yield drift
    if reason is Reason.CHANGED:
        yield from filter(None, [describe_excess(switch, routine)])
    elif reason == RUNAWAY:
        yield switch.describe_runaway()
    elif reason is not Reason.PAUSED:  # a pause is shown once, and not for each routine
        holds = facts.conditions.holds_on(facts.run)
        yield from map(describe_hold, holds)
        if holds and reason is None:
            yield f"Meanwhile its runs fall back to {facts.conditions.choose(facts.run).choice}."


def _passing_skip(found: Iterable[Obstacle]) -> End | None:
    for obstacle in found:
        if isinstance(obstacle, End) and obstacle.until:
            return obstacle
    return None


def _next_due(switch: Switch, lifespan: Lifespan, skip: End | None) -> datetime | None:
    """Return when this machine acts on the first due time that is not known to be skipped."""
    due = switch.next_due
    standby = timedelta(seconds=switch.standby)
    if due and skip and skip.until and due + standby < skip.until:
        due = switch.armed.cadence.next_after(skip.until - standby - timedelta.resolution)
    if due is None or not lifespan.includes(due):
        return None
    return due + standby
