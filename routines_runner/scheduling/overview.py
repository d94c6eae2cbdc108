"""How each of a project's routines stands, and the registry that shows it."""

from routines_runner.cadence.words import brief
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.errors import command
from routines_runner.models.overview import Overview, State
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Reason, Run, Status, Trigger
from routines_runner.models.switch import Switch
from routines_runner.repo.project import absence
from routines_runner.reports.registry import write_registry
from routines_runner.scheduling.allocation import pause_of
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.holds import describe_hold
from routines_runner.system import locks, paths

Standing = tuple[State, str | None, list[str]]


class Survey:
    """It reads what all routines share once, however many are asked about."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._switches = {s.routine: s for s in ctx.store.switches.of_project(ctx.project.id)}
        self._holds = ctx.store.holds.active(ctx.now)
        self._pause = pause_of(ctx.store)
        self._unfinished: dict[str, list[Run]] = {}
        for run in ctx.store.runs.unfinished_in(ctx.project.id):
            self._unfinished.setdefault(run.routine, []).append(run)

    def all(self) -> list[Overview]:
        """Loops and reminders show only while they have something to come."""
        library = self._ctx.library
        live = [*(name for name, s in self._switches.items() if s.enabled), *self._unfinished]
        names = {*library.disk.names(), *live}
        return [self.one(name) for name in sorted(names, key=folded)]

    def one(self, name: str) -> Overview:
        ctx, switch = self._ctx, self._switches.get(name)
        enabled = bool(switch and switch.enabled)
        definition = ctx.library.automatic(name) if enabled else ctx.library.on_disk(name)
        if switch and enabled:
            state, reason, problems = self._standing(switch, definition)
        else:
            invalid = definition is None or definition.routine is None
            state, reason = (
                State.INVALID if invalid else State.OFF,
                switch.reason if switch else None,
            )
            problems = []
        later = (
            run.not_before
            for run in self._unfinished.get(name, ())
            if run.trigger is Trigger.LATER and run.status is Status.QUEUED
        )
        return Overview(
            name=name,
            file=definition.file if definition else None,
            routine=definition.routine if definition else None,
            switch=switch,
            state=state,
            reason=reason,
            last_run=ctx.store.runs.last(ctx.project.id, name),
            next_run=min(filter(None, [switch.next_due if switch else None, *later]), default=None),
            problems=[*map(str, definition.problems if definition else ()), *problems],
        )

    def _standing(self, switch: Switch, definition: Definition | None) -> Standing:
        if definition is None:
            fix = f"restore it, or run {command('disable', switch.routine)}"
            return State.INVALID, Reason.MISSING, [f"it is enabled, but its file is gone; {fix}"]
        routine = definition.routine
        if routine is None:
            return State.INVALID, Reason.INVALID, []
        problems = [problem] if (problem := drift(switch, routine)) else []
        if more := excess(switch, routine):
            return State.HELD, Reason.CHANGED, [*problems, more]
        if self._pause:
            return State.HELD, Reason.PAUSED, problems
        if not routine.runs_on and (hold := self._holds.get(routine.engine)):
            return State.HELD, hold.reason, [*problems, describe_hold(hold)]
        return State.ON, None, problems


def drift(switch: Switch, routine: Routine) -> str | None:
    """Says so if the file's cadence or triggers have changed since `enable`."""
    if routine.triggers == switch.declared:
        return None
    now, armed = brief(routine.triggers.cadence), brief(switch.armed.cadence)
    what = (
        f"the file now says {now}, but {armed} is armed" if now != armed else "its triggers changed"
    )
    return f"{what}; run {switch.enable_again(same_cadence=False)} to apply that"


def excess(switch: Switch, routine: Routine) -> str | None:
    if not (more := switch.allowed.exceeded_by(routine)):
        return None
    fix = f"if you agree, run {switch.enable_again()}"
    return f"the file asks for more than it was allowed ({'; '.join(more)}); {fix}"


def refresh_registry(ctx: Context) -> None:
    """Raises OSError if it cannot be written."""
    if absence(ctx.project):
        return
    # Read under the lock, so that an older view never replaces a newer one.
    with locks.locked(paths.state_folder("registries") / ctx.project.id):
        write_registry(ctx.project, Survey(ctx.at(ctx.now)).all())
