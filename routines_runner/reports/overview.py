"""Work out each routine's state and problems, for lists, pages and the registry."""

import shlex
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.words import brief
from routines_runner.definition.grants import complaint
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.engines import ENGINES
from routines_runner.errors import command
from routines_runner.models.holds import Hold, holds_on, subjects
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason, Switch
from routines_runner.reports.missing import how_to_bring_back
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark
from routines_runner.system import clock


class State(StrEnum):
    ON = "on"
    OFF = "off"
    HELD = "held"  # on, but its automatic runs do not start
    INVALID = "invalid"


class GateFault(Struct, frozen=True):
    """Why a gate gave no answer at its last automatic check."""

    gate: str
    cause: str
    shut: bool  # whether the run was skipped for it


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
        switch, routine = self.switch, self.routine
        return bool(switch and switch.enabled and routine and describe_drift(switch, routine))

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
        clock = [] if triggers.cadence.on_demand and triggers.events else [brief(triggers.cadence)]
        return "; ".join([*clock, *triggers.events, *self.lifespan.briefly()])


Standing = tuple[State, str | None, list[str]]


def describe_hold(hold: Hold) -> str:
    if hold.reason is Reason.AUTH:
        return f"{hold.subject} is held. {hold.message} Then run `routines resume`."
    if hold.reason is Reason.KEYCHAIN:
        return f"Runs that need {hold.subject} wait, and go on by themselves. {hold.message}"
    if hold.reason is Reason.MACHINE:
        return f"Runs wait, and go on by themselves once this is fixed. {hold.message}"
    return (
        f"{hold.subject} is at its usage limit until {clock.stamp(hold.until)}; "
        "queued runs start then, or after `routines resume`."
    )


def describe_pause(store: Store) -> str | None:
    """Why no automatic run starts, and what to do about it."""
    if store.marks.get(Mark.PAUSED, bool):
        return "Automatic runs are paused; run `routines resume`."
    if store.marks.get(Mark.DAEMON_DISABLED, bool):
        return "The daemon has ROUTINES_DISABLE set; restart it without that."
    return None


class Overviews:
    """Builds each routine's `Overview`, and reads what they share only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._switches = {s.routine: s for s in ctx.store.switches.of_project(ctx.project.id)}
        self._holds = ctx.store.holds.active(ctx.now)
        self._pause = describe_pause(ctx.store)
        self._unfinished: dict[str, list[Run]] = {}
        for run in ctx.store.runs.unfinished_in(ctx.project.id):
            self._unfinished.setdefault(run.routine, []).append(run)
        self._questions = {run.routine: run for run in ctx.store.runs.questions(ctx.project.id)}

    def all(self, also: Iterable[str] = ()) -> list[Overview]:
        """Loops and reminders show while they have runs to come, and personal ones once enabled."""
        library = self._ctx.library
        live = [*(name for name, s in self._switches.items() if s.enabled), *self._unfinished]
        personal = (name for name in library.personal.names() if name in self._switches)
        names = {*library.disk.names(), *live, *personal, *also}
        last = self._ctx.store.runs.last_of_each(self._ctx.project.id, names)
        return [self._of(name, last.get(name)) for name in sorted(names, key=folded)]

    def one(self, name: str) -> Overview:
        return self._of(name, self._ctx.store.runs.last(self._ctx.project.id, name))

    def _of(self, name: str, last_run: Run | None) -> Overview:
        ctx, switch = self._ctx, self._switches.get(name)
        enabled = bool(switch and switch.enabled)
        definition = ctx.library.automatic(name) if enabled else ctx.library.on_disk(name)
        lifespan = Lifespan.of(definition.routine if definition else None, switch)
        if switch and enabled and lifespan.is_over(ctx.now):  # the daemon has yet to notice
            switch = replace(switch, enabled=False, reason=OffReason.COMPLETED, next_due=None)
        due = switch.next_turn if switch and any(lifespan.due_times(switch)) else None
        if switch and switch.enabled:
            state, reason, problems = self._standing(switch, definition)
        else:
            invalid = definition is None or definition.routine is None
            state, reason = (
                State.INVALID if invalid else State.OFF,
                switch.reason if switch else None,
            )
            problems = [] if definition else [f"its file is gone; {how_to_bring_back(ctx, name)}"]
        fault = self._gate_fault(switch, definition.routine if definition else None)
        problems += [fault] if fault else []
        later = (
            run.not_before
            for run in self._unfinished.get(name, ())
            if run.kind.planned and run.status is Status.QUEUED
        )
        waiting = (run for run in self._unfinished.get(name, ()) if run.status is Status.WAITING)
        return Overview(
            name=name,
            file=definition.file if definition else None,
            routine=definition.routine if definition else None,
            switch=switch,
            state=state,
            reason=reason,
            last_run=last_run,
            next_run=min(filter(None, [due, *later]), default=None),
            problems=[*map(str, definition.problems if definition else ()), *problems],
            gate_fault=fault,
            awaited=next(waiting, self._questions.get(name)),
        )

    def _gate_fault(self, switch: Switch | None, routine: Routine | None) -> str | None:
        if not (switch and switch.enabled and routine and routine.gate):
            return None
        fault = self._ctx.store.marks.get(Mark.GATE_FAULT, GateFault, switch)
        return describe_gate_fault(routine, fault) if fault and fault.gate == routine.gate else None

    def _standing(self, switch: Switch, definition: Definition | None) -> Standing:
        if definition is None:
            fix = how_to_bring_back(self._ctx, switch.routine)
            return State.INVALID, Reason.MISSING, [f"it is enabled, but its file is gone; {fix}"]
        if definition.held:
            return State.HELD, Reason.CHANGED, []
        routine = definition.routine
        if routine is None:
            return State.INVALID, Reason.INVALID, []
        problems = [problem] if (problem := describe_drift(switch, routine)) else []
        if more := describe_excess(switch, routine):
            return State.HELD, Reason.CHANGED, [*problems, more]
        if switch.runaway:
            return State.HELD, "runaway", [*problems, switch.describe_runaway()]
        if self._pause:
            return State.HELD, Reason.PAUSED, problems
        if not (holds := self._holds_on(switch, routine)):
            return State.ON, None, problems
        problems += map(describe_hold, holds)
        for choice in routine.choices[1:]:
            is_own, settings = choice.engine == routine.engine, self._ctx.settings
            found = is_own or ENGINES[choice.engine].find(settings, switch.search_path)
            if found and not self._holds_on(switch, routine.on(choice)):
                return State.ON, None, [*problems, f"Meanwhile its runs fall back to {choice}."]
        return State.HELD, holds[0].reason, problems

    def _holds_on(self, switch: Switch, routine: Routine) -> list[Hold]:
        if not self._holds:
            return []
        depends_on = subjects(routine.engine, routine.model, secrets=routine.secrets)
        return holds_on(self._holds, switch.project, depends_on, routine.runs_on)


def describe_drift(switch: Switch, routine: Routine) -> str | None:
    """Says so if the file's cadence or triggers have changed since `enable`."""
    if routine.triggers == switch.declared:
        return None
    now, armed = brief(routine.triggers.cadence), brief(switch.armed.cadence)
    what = (
        f"the file now says {now}, but it was enabled with {armed}"
        if now != armed
        else "its triggers changed"
    )
    if routine.triggers.is_on_demand(has_token=switch.armed.api):
        return f"{what}; run {command('disable', switch.routine)} to apply that"
    return f"{what}; run {switch.enable_again(same_cadence=False)} to apply that"


def describe_gate_fault(routine: Routine, fault: GateFault) -> str:
    effect = "is skipped" if fault.shut else "runs unchecked"
    return (
        f"its gate failed at the last check, so it {effect} ({fault.cause}); correct `gate`, or "
        f"run {command('enable', routine.name)} from a shell in which the gate works"
    )


def describe_gate_folder(routine: Routine) -> str | None:
    """Says so if a check for work seems to expect `cwd`."""
    folder = PurePosixPath(routine.cwd)
    checks = {"gate": routine.gate, "for_each": routine.for_each}
    keys = [f"`{key}`" for key, text in checks.items() if text and str(folder) not in text]
    if not (keys and folder.parts):
        return None
    return (
        f"the command in {' and '.join(keys)} runs in the project's root, not in `cwd`; "
        f"to look there, start it with `cd {shlex.quote(str(folder))} &&`"
    )


def describe_excess(switch: Switch, routine: Routine) -> str | None:
    problem = complaint(switch.allowed, routine)
    return problem and f"{problem}; if you agree, run {switch.enable_again()}"
