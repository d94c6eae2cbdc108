"""Open a project, find its routines and runs by name, or forget it."""

from collections.abc import Iterable
from pathlib import Path

from routines_runner.definition.generated import Generated
from routines_runner.definition.library import Library
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.operations import moves
from routines_runner.repo.project import absence, find_project, identified, is_below_home
from routines_runner.reports.missing import how_to_bring_back
from routines_runner.run import log
from routines_runner.run.undo import record
from routines_runner.sandbox import cache
from routines_runner.scheduling import retention
from routines_runner.settings import Settings, load_settings
from routines_runner.store.context import Context
from routines_runner.store.peers import unite_peers
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark, RoutineKey
from routines_runner.system import clock, paths
from routines_runner.system.files import remove_tree


def open_library(folder: Path) -> Library:
    """For what needs only the files, and so works where there is no state, as in CI."""
    return Library(find_project(folder), load_settings())


def open_project(folder: Path, store: Store | None = None) -> Context:
    store, library = store or Store(), open_library(folder)
    if _belongs_to_home(store, library.project):
        library = open_library(Path.home())
    elif unite_peers(store, library.project):
        library = open_library(folder)
    moves.notice_move(Context(store, library, clock.now()))
    return Context.of(store, library.project, library.settings, clock.now())


def _belongs_to_home(store: Store, project: Project) -> bool:
    """A plain folder does, as in 0.1.0, for someone who runs routines in the home folder itself."""
    if project.git_dir or project.routines.is_dir() or not is_below_home(project.root):
        return False
    home = Project(str(Path.home().resolve()))
    is_in_use = home.routines.is_dir() and store.projects.get(home.id)
    return bool(is_in_use) and store.projects.get(project.id) is None


def known_projects(store: Store, settings: Settings) -> list[Context]:
    now, projects = clock.now(), sorted(store.projects.all(), key=lambda project: project.path)
    return [Context.of(store, project, settings, now) for project in projects]


def every_project(here: Context) -> list[Context]:
    """Those that the store knows, and the one in hand if it has routines."""
    projects = {ctx.project.id: ctx for ctx in known_projects(here.store, here.settings)}
    if here.project.id in projects or here.library.disk.names():
        projects[here.project.id] = here
    return sorted(projects.values(), key=lambda ctx: ctx.project.path)


def project_label(project: Project, among: Iterable[Project]) -> str:
    """Its folder's name, with as many of the folders above it as tell it from the others."""
    parts = Path(project.path).parts
    others = {Path(other.path).parts for other in among} - {parts}
    endings = (parts[-length:] for length in range(1, len(parts)))
    unique = (end for end in endings if all(other[-len(end) :] != end for other in others))
    return str(Path(*next(unique, parts)))


def registered(ctx: Context) -> Context:
    """The project as the store knows it. Call this before storing anything about it."""
    project = identified(ctx.project)
    ctx.store.projects.add(project)
    moves.record_inode(ctx.store, project)
    unite_peers(ctx.store, project)
    return ctx if project == ctx.project else Context.of(ctx.store, project, ctx.settings, ctx.now)


def routine_name(ctx: Context, name: str) -> str:
    if known := known_name(ctx, name):
        return known
    raise ctx.library.unknown(name)


def known_name(ctx: Context, name: str) -> str | None:
    """The name as it is stored. One whose file has gone is still known by its switch or history."""
    if definition := ctx.library.on_disk(name):
        name = definition.name
    if ctx.switch(name):
        return name
    switches = (switch.routine for switch in ctx.store.switches.of_project(ctx.project.id))
    if stored := next((other for other in switches if folded(other) == folded(name)), None):
        return stored
    if definition or ctx.store.runs.history(ctx.project.id, name, 1):
        return name
    was_set_aside = ctx.store.marks.get(Mark.PERSONAL, bool, RoutineKey(ctx.project.id, name))
    return name if was_set_aside else None


def require_file(ctx: Context, name: str) -> Definition:
    """The file on disk. For a routine that had one, the error says how to carry on."""
    if definition := ctx.library.on_disk(name):
        return definition
    fix = how_to_bring_back(ctx, routine_name(ctx, name))
    raise UsageError(f"there is no routine '{name}' in {ctx.project.routines} any more; {fix}")


def require_run(ctx: Context, run_id: str) -> Run:
    if run := ctx.store.runs.get(run_id):
        return run
    raise UsageError(f"there is no run '{run_id}'; `routines history` lists them")


def context_of(ctx: Context, run: Run) -> Context:
    """Return the context of the run's project, since a run's id names it from any folder."""
    if run.project == ctx.project.id:
        return ctx
    found = Context.by_id(ctx.store, run.project, ctx.settings, ctx.now)
    assert found  # a project's runs are deleted with it
    return found


def forget(store: Store, folder: Path | None) -> list[Project]:
    """Drop the switches and history of the projects at a path, or of all that have vanished."""
    projects = store.projects.all()
    if folder:
        projects = [project for project in projects if project.root == folder.resolve()]
        if not projects:
            raise UsageError(f"no project at {folder} is known; `routines doctor` lists them")
    vanished = [project for project in projects if absence(project)]
    chosen = vanished if vanished or folder is None else projects
    tries = [run for p in chosen for run in store.runs.matching(p.id, None, (), None, tries=True)]
    with store.transaction():
        for project in chosen:
            if any(run.project == project.id for run in store.runs.running()):
                raise UsageError(f"a run of {project.path} is still running; cancel it first")
            for run in store.runs.logged_in(project.id):
                paths.stream_file(run.id).unlink(missing_ok=True)
                (log.remove_copy if run.kind.is_real else log.remove)(run.log or "")
            for run_id in store.runs.ids_in(project.id):
                record.remove(run_id)
            store.runs.remove_long_text_in(project.id)
            store.marks.remove_project(project.id)
            store.projects.remove(project)
    for project in chosen:
        remove_tree(Generated(project).folder)
        cache.remove_all(project)
        retention.remove_refs(project, tries)
    return chosen
