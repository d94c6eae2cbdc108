"""Find projects, routines and runs by what a person calls them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.entry_ids import run_id_in
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, UsageStepError
from routines_runner.repo.project import absence
from routines_runner.scheduling.routine_file import how_to_bring_back
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock


def known_projects(store: Store, settings: Settings) -> list[Context]:
    now = clock.now()
    projects = sorted(store.projects.all(), key=lambda project: project.path)
    return [Context.of(store, project, settings, now) for project in projects]


def every_project(here: Context) -> list[Context]:
    """Return the projects that the store knows, and the one in hand if it has routines."""
    projects = {ctx.project.id: ctx for ctx in known_projects(here.store, here.settings)}
    if here.project.id in projects or here.library.disk.names():
        projects[here.project.id] = here
    return sorted(projects.values(), key=lambda ctx: ctx.project.path)


def project_label(project: Project, among: Iterable[Project]) -> str:
    """Return its folder's name, with as many of the folders above as tell it from the others."""
    parts = Path(project.path).parts
    others = {Path(other.path).parts for other in among} - {parts}
    for length in range(1, len(parts)):
        ending = parts[-length:]
        if all(other[-length:] != ending for other in others):
            return str(Path(*ending))
    return project.path


def routine_name(ctx: Context, name: str) -> str:
    if known := known_name(ctx, name):
        return known
    raise ctx.library.unknown(name)


def known_name(ctx: Context, name: str) -> str | None:
    """Return the name as it is stored. A switch or a history keeps it known without a file."""
    if definition := ctx.library.on_disk(name):
        name = definition.name
    if ctx.switch(name):
        return name
    switches = (switch.routine for switch in ctx.store.switches.of_project(ctx.project.id))
    if stored := next((other for other in switches if folded(other) == folded(name)), None):
        return stored
    if definition or ctx.store.runs.history(ctx.project.id, name, 1):
        return name
    was_set_aside = ctx.store.key_values.get(
        StateKey.PERSONAL, bool, RoutineKey(ctx.project.id, name)
    )
    return name if was_set_aside else None


def require_file(ctx: Context, name: str) -> Definition:
    """Return the file on disk. If the routine had one, the error says how to carry on."""
    if definition := ctx.library.on_disk(name):
        return definition
    fix = how_to_bring_back(ctx, routine_name(ctx, name))
    raise UsageError(f"there is no routine '{name}' in {ctx.project.routines} any more; {fix}")


def require_run(ctx: Context, run_id: str) -> Run:
    if run := run_by_id(ctx, run_id):
        return run
    raise UsageStepError(Step(f"there is no run '{run_id}'", "{} lists them", Action.SEE_HISTORY))


def context_of(ctx: Context, run: Run) -> Context:
    """Return the context of the run's project, since a run's id names it from any folder."""
    if run.project == ctx.project.id:
        return ctx
    found = Context.by_id(ctx.store, run.project, ctx.settings, ctx.now)
    assert found  # a project's runs are deleted with it
    return found


def present_projects(store: Store, settings: Settings) -> list[Context]:
    """Return the known projects whose folder is still there."""
    return [ctx for ctx in known_projects(store, settings) if not why_gone(ctx)]


def why_gone(ctx: Context) -> str | None:
    """Say so if a project's folder is no longer there."""
    return absence(ctx.project)


def project_by_id(store: Store, settings: Settings, project_id: str) -> Context | None:
    return Context.by_id(store, project_id, settings, clock.now())


def project_and_run(store: Store, settings: Settings, run_id: str) -> tuple[Context, Run] | None:
    run = store.runs.get(run_id)
    if run is None:
        return None
    ctx = project_by_id(store, settings, run.project)
    return (ctx, run) if ctx else None


def projects_with(projects: Sequence[Context], name: str) -> list[Context]:
    """Return those that have a routine of this name. Raise if none has."""
    if found := [ctx for ctx in projects if known_name(ctx, name)]:
        return found
    names = [other for ctx in projects for other in ctx.library.names()]
    hint = did_you_mean(name, names) or "; `routines list --all` shows them all"
    raise UsageError(f"no project has a routine '{name}'{hint}")


def run_by_id(ctx: Context, run_id: str) -> Run | None:
    """Return the run of this id, in whichever project. An inbox entry's id stands for its run."""
    return ctx.store.runs.get(run_id_in(run_id))


def project_and_routine(ctx: Context, name_or_run: str) -> tuple[Context, str]:
    """Return the routine that a name or a run's id stands for, with its project."""
    if run := run_by_id(ctx, name_or_run):
        return context_of(ctx, run), run.routine
    return ctx, routine_name(ctx, name_or_run)
