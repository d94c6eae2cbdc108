"""What saving a file would hold or switch off. `decide` is asked, as if the text were on disk."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.words import describe
from routines_runner.definition.grants import describe_drift, excess
from routines_runner.definition.loading import Definition
from routines_runner.models.decisions import End
from routines_runner.models.grant import Grant
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.scheduling import agent_edits, lifespan
from routines_runner.scheduling.decide import Facts, obstacles
from routines_runner.scheduling.facts import FactFinder
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.paths import personal_routines
from routines_runner.views.drafts import with_text
from routines_runner.views.effects import WayToApply, effect_of
from routines_runner.views.lookup import present_projects, project_label
from routines_runner.views.switches import growth, version_of

Ends = dict[Reason | None, End]


class Forecast(Struct, frozen=True):
    """What a save does to one routine that is on, or to a run that is set for later."""

    project: Project
    routine: str
    sentence: str  # it is as true after the save as before
    causes: list[str] = []
    step: WayToApply | None = None  # what would make it follow the new text
    seen: str = ""  # the version that the step approves


def of_saving(ctx: Context, file: Path, text: str) -> list[Forecast]:
    """Return the forecasts for every routine that reads the file, itself or as a base."""
    forecasts = list(_Saving(ctx, file, text).forecasts())
    if file.is_relative_to(personal_routines()):
        known = ctx.store.projects.all()
        for other in present_projects(ctx.store, ctx.settings):
            if other.project.id != ctx.project.id:
                where = f" in {project_label(other.project, known)}"
                forecasts += _Saving(other.at(ctx.now), file, text, where).forecasts()
    return forecasts


class _Saving:
    """One project, as it is and as it would be."""

    def __init__(self, ctx: Context, file: Path, text: str, where: str = "") -> None:
        self._before = ctx
        self._after, self._name = with_text(ctx, file, text)
        self._file = file
        self._where = where

    def forecasts(self) -> Iterator[Forecast]:
        store = self._before.store
        project = self._before.project.id
        for switch in store.switches.of_project(project):
            if switch.enabled and (definition := self._touched(switch.routine)):
                yield from self._of_switch(switch, definition)
        for run in store.runs.unfinished_in(project):
            if run.request.allowed and run.status is not Status.RUNNING:
                yield from self._of_planned(run)

    def _touched(self, name: str) -> Definition | None:
        """Return the routine as it would be, if it is the one being saved or changes with it."""
        new = self._after.library.on_disk(name)
        if new is None or new.routine is None:
            return None
        if self._is_being_saved(name):
            return new
        if "extends" not in new.places:
            return None
        old = self._before.library.on_disk(name)
        return None if old and old.routine == new.routine else new

    def _is_being_saved(self, name: str) -> bool:
        folder = self._after.library.folder_of(name).folder
        return name == self._name and self._file.is_relative_to(folder)

    def _of_switch(self, switch: Switch, definition: Definition) -> Iterator[Forecast]:
        routine = definition.valid()
        earlier = _foreseen(self._before, switch)
        switch = _foreseen(self._after, switch)
        was = _ends_for(self._before, earlier)
        ends = _ends_for(self._after, switch)
        effect = effect_of(self._after, definition, switch)

        def forecast(what: str, causes: list[str], step: WayToApply | None = None) -> Forecast:
            sentence = f"{routine.name}{self._where} {what}."
            if effect.awaits:
                sentence = f"Once {effect.awaits}, {sentence}"
            project = self._before.project
            return Forecast(project, routine.name, sentence, causes, step, version_of(routine))

        if lifespan.has_nothing_to_come(self._after, switch, routine):
            yield forecast("is switched off", [Lifespan.of(routine, switch).describe_end()])
            return
        step = effect.step
        if routine.triggers.cadence.has_passed(self._after.now):
            step = None  # `enable` would refuse
        if step is WayToApply.DISABLE:
            yield forecast("has no cadence or trigger left, but runs on as before", [], step)
        elif Reason.CHANGED in was.keys() & ends.keys() and not self._is_being_saved(routine.name):
            # Its own edits are not on this page, so they are not approved from here.
            yield forecast("stays held, for changes that its own page shows", [])
        elif Reason.CHANGED in ends:
            causes = _why_held(earlier.allowed, switch.allowed, routine)
            causes += _new_triggers(switch, routine)
            yield forecast("is held until you apply the change", causes, step)
        elif describe_drift(switch, routine):
            causes = [*_new_triggers(switch, routine), *growth(switch, routine)]
            yield forecast("runs as before until you apply the change", causes, step)
        for reason, end in ends.items():
            if reason not in (*was, Reason.CHANGED, Reason.OVERLAP):
                yield forecast("has its runs skipped", [end.outcome.summary])

    def _of_planned(self, run: Run) -> Iterator[Forecast]:
        definition = self._touched(run.routine)
        earlier = agent_edits.foreseen(self._before, run)
        grant = agent_edits.foreseen(self._after, run)
        if not (definition and earlier and grant):
            return
        routine = definition.valid()
        run = replace(run, request=replace(run.request, allowed=grant))
        if Reason.CHANGED in _ends(FactFinder(self._after).about(run, routine, None)):
            when = clock.stamp(run.not_before)
            sentence = f"{run.routine}{self._where} skips the run that is set for {when}."
            causes = _why_held(earlier, grant, routine)
            yield Forecast(self._before.project, run.routine, sentence, causes)


def _foreseen(ctx: Context, switch: Switch) -> Switch:
    return replace(switch, allowed=agent_edits.foreseen(ctx, switch) or switch.allowed)


def _ends_for(ctx: Context, switch: Switch) -> Ends:
    """Return what would end the next run, once automatic runs read the copy on disk."""
    facts = FactFinder(ctx).about_next_run(switch)
    if routine := ctx.library.routine_on_disk(switch.routine):
        facts = replace(facts, routine=routine)
    return _ends(facts)


def _ends(facts: Facts) -> Ends:
    return {found.reason: found for found in obstacles(facts) if isinstance(found, End)}


def _why_held(earlier: Grant, grant: Grant, routine: Routine) -> list[str]:
    causes = excess(earlier, routine)
    if grant.agent_edit and not earlier.agent_edit:
        causes.append(
            f"the agent of {grant.agent_edit.routine} is at work and could edit the file, "
            "so your edit cannot be told from one of its own"
        )
    return causes


def _new_triggers(switch: Switch, routine: Routine) -> list[str]:
    if not describe_drift(switch, routine):
        return []
    old, new = (
        "; ".join([describe(triggers.cadence), *triggers.events])
        for triggers in (switch.declared, routine.triggers)
    )
    if old == new:
        return ["the details of its triggers change"]
    return [f"fires: {old} → {new}"]
