"""Each routine's state, problems and next run, for lists, pages and the registry.

An enabled routine's state is what `decide` would say of its next run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.words import brief
from routines_runner.definition.grants import about_drift, about_excess
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.engines.prices import describe_unpriced
from routines_runner.models.decisions import RUNAWAY, End, NeedsApproval, Obstacle, Wait
from routines_runner.models.holds import Hold, describe_hold
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Line, Step
from routines_runner.models.switch import OffReason, Switch
from routines_runner.scheduling.decide import Facts, obstacles
from routines_runner.scheduling.facts import FactFinder
from routines_runner.scheduling.gate_faults import describe_gate_fault
from routines_runner.scheduling.lacks import Lacks
from routines_runner.scheduling.routine_file import how_to_bring_back, read_routine
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey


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
    Reason.UNPRICED: State.HELD,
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
    next_run: datetime | None  # of its cadence, or a one-off run
    faults: list[Line]  # its own; a hold is shared with other routines
    holds: Sequence[Hold] = ()
    fallback: str | None = None  # the engine and model that its runs get during those
    next_due: datetime | None = None  # of those that are not known to be skipped
    set_runs: Sequence[Run] = ()  # queued for a time to come, and with nothing known in their way
    is_queued: bool = False  # whether any run of it is
    obstacles: tuple[Obstacle, ...] = ()  # in the way of an automatic run now, if it is enabled
    gate_fault: str | None = None  # it is among the faults too
    lacks: Sequence[str] = ()  # on this machine, so that its runs fail; among the faults too
    awaited: Run | None = None  # a run that waits for approval, or else for an answer

    @property
    def problems(self) -> list[str]:
        """All that a person should know of it, in the terminal's words."""
        faults = [fault.clause if isinstance(fault, Step) else fault for fault in self.faults]
        return [*faults, *map(describe_hold, self.holds), *filter(None, [self.about_fallback])]

    @property
    def about_fallback(self) -> str | None:
        return f"Meanwhile its runs fall back to {self.fallback}." if self.fallback else None

    @property
    def enabled(self) -> bool:
        return bool(self.switch and self.switch.enabled)

    @property
    def is_running(self) -> bool:
        return bool(self.last_run and self.last_run.status is Status.RUNNING)

    @property
    def personal(self) -> bool:
        return bool(self.routine and self.routine.personal)

    @property
    def has_drifted(self) -> bool:
        """Whether its file has a cadence or triggers that are not armed yet."""
        if not (self.switch and self.switch.enabled and self.routine):
            return False
        return about_drift(self.switch, self.routine) is not None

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
        return bool(self.routine and self.routine.is_gated)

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
        self._lacks = Lacks(ctx)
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
        faults: list[Line]
        if definition:
            faults = [str(problem) for problem in definition.problems]
        else:
            faults = [f"its file is gone; {how_to_bring_back(self._ctx, name)}"]
        waiting = (run for run in self._unfinished[name] if run.status is Status.WAITING)
        queued = list(self._queued_for_a_time(name))
        return Overview(
            name=name,
            file=definition.file if definition else None,
            routine=routine,
            switch=switch,
            state=State.OFF if routine else State.INVALID,
            reason=switch.reason if switch else None,
            last_run=last_run,
            next_run=min((run.not_before for run, _ in queued if run.traits.planned), default=None),
            faults=faults,
            set_runs=[run for run, found in queued if not any(map(_stops, found))],
            is_queued=any(run.status is Status.QUEUED for run in self._unfinished[name]),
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
        faults = overview.faults
        gate_fault = None
        lacks = []
        if definition is None:
            faults = [f"it is enabled, but {fault}" for fault in faults]
        elif definition.routine:
            faults += _faults(facts, switch, reason)
            lacks = self._lacks.of(definition.routine, switch)
            faults += lacks
            faults += about_unapproved_guidance(self._ctx, switch)
            gate_fault = describe_gate_fault(self._ctx, switch, definition.routine)
        if gate_fault:
            faults.append(gate_fault)
        holds = []
        if reason in (None, Reason.HELD):  # or something more pressing keeps it back
            holds = facts.conditions.holds_on(facts.run)
        fallback = None
        if reason is Reason.HELD:
            reason = holds[0].reason
        elif holds:
            fallback = str(facts.conditions.choose(facts.run).choice)
        due = _next_due(switch, overview.lifespan, _passing_skip(found))
        return replace(
            overview,
            state=state,
            reason=reason,
            next_run=min(filter(None, [due, overview.next_run]), default=None),
            next_due=due,
            faults=faults,
            holds=holds,
            fallback=fallback,
            obstacles=found,
            gate_fault=gate_fault,
            lacks=lacks,
        )

    def _queued_for_a_time(self, name: str) -> Iterator[tuple[Run, list[Obstacle]]]:
        """Yield its one-off runs, warmup and retries, with all that may still be in their way then.

        One that a spent budget will skip is left out.
        """
        ctx = self._ctx
        for run in self._unfinished[name]:
            has_a_time = run.traits.planned or run.not_before > ctx.now
            if not (has_a_time and run.status is Status.QUEUED):
                continue
            routine = read_routine(ctx, name, run.trigger)
            found = list(obstacles(self._finder.about(run, routine, ctx.switch_of(run))))
            skip = _passing_skip(found)
            if not (skip and skip.until and run.not_before < skip.until):
                yield run, found


def _stops(obstacle: Obstacle) -> bool:
    """Whether it keeps a run from starting until a person acts, or a hold ends."""
    if isinstance(obstacle, Wait):
        return obstacle.reason is not None
    return isinstance(obstacle, End) and obstacle.until is None


def _faults(facts: Facts, switch: Switch, reason: str | None) -> Iterator[Line]:
    """Yield what a person should know of an enabled routine that has this reason for its state."""
    routine = facts.routine
    if not isinstance(routine, Routine):
        return
    if drift := about_drift(switch, routine):
        yield drift
    if reason is Reason.CHANGED:
        yield from filter(None, [about_excess(switch, routine)])
    elif reason == RUNAWAY:
        yield switch.about_runaway()
    if facts.unpriced:
        yield describe_unpriced(facts.unpriced)


def about_unapproved_guidance(ctx: Context, switch: Switch) -> Iterator[Step]:
    if not switch.shared:
        return
    if ctx.store.key_values.get(StateKey.UNAPPROVED_GUIDANCE, str, switch) is not None:
        situation = "the team has changed its guidance, which runs here get only once you approve"
        yield Step(situation, "{} shows it", Action.SEE_GUIDANCE, name=switch.routine)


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
