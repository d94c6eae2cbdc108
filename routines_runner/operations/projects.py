"""Open a project, notice that it has moved, clean it up, or forget it."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.library import Library
from routines_runner.errors import UsageError
from routines_runner.kinds import kind_of
from routines_runner.models.project import Project
from routines_runner.models.switch import OffReason
from routines_runner.operations.authority import require_a_person
from routines_runner.proposals import run_refs
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.repo.names import START_REFS
from routines_runner.repo.project import (
    absence,
    find_project,
    identified,
    is_below_home,
    token_inode,
)
from routines_runner.repo.worktree import Worktree
from routines_runner.scheduling import belongings, registry, retention
from routines_runner.settings import load_settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock, paths
from routines_runner.system.files import write_atomically
from routines_runner.system.text import counted
from routines_runner.views.notices import former_places, notice
from routines_runner.views.report import Report


def open_library(folder: Path) -> Library:
    """Open only a project's files, which works where there is no state, as in CI."""
    return Library(find_project(folder), load_settings())


def refreshed(ctx: Context, folder: Path) -> Context:
    """Return the project at this moment. Open it again if registering has changed its id."""
    if ctx.project.id != find_project(folder).id:
        return open_project(folder, ctx.store)
    return replace(ctx, now=clock.now())


def update_registries(store: Store) -> None:
    """Show in each REGISTRY.md what a person has just done. A front end calls this last."""
    registry.catch_up(store)


def closing_notice(ctx: Context) -> str | None:
    """Say what needs a person, after updating the registries. Both go by one reading of files."""
    just_read = registry.catch_up(ctx.store)
    return notice(just_read.get(ctx.project.id, ctx))


def open_project(folder: Path, store: Store | None = None) -> Context:
    store = store or Store()
    library = open_library(folder)
    if _belongs_to_home(store, library.project):
        library = open_library(Path.home())
    elif belongings.unite_peers(store, library.project):
        library = open_library(folder)
    notice_move(Context(store, library, clock.now()))
    return Context.of(store, library.project, library.settings, clock.now())


def _belongs_to_home(store: Store, project: Project) -> bool:
    """Say whether a plain folder is part of a project that is the home folder itself."""
    if project.git_dir or project.routines.is_dir() or not is_below_home(project.root):
        return False
    home = Project(str(Path.home().resolve()))
    is_in_use = home.routines.is_dir() and store.projects.get(home.id)
    return bool(is_in_use) and store.projects.get(project.id) is None


def registered(ctx: Context) -> Context:
    """Return the project as the store knows it. Call this before storing anything about it."""
    project = identified(ctx.project)
    ctx.store.projects.add(project)
    record_inode(ctx.store, project)
    belongings.unite_peers(ctx.store, project)
    return ctx if project == ctx.project else Context.of(ctx.store, project, ctx.settings, ctx.now)


def forget(store: Store, folder: Path | None) -> Report[list[Project]]:
    """Drop the switches and history of the projects at a path, or of all that have vanished."""
    projects = store.projects.all()
    if folder:
        projects = [project for project in projects if project.root == folder.resolve()]
        if not projects:
            raise UsageError(f"no project at {folder} is known; `routines doctor` lists them")
    vanished = [project for project in projects if absence(project)]
    chosen = vanished if vanished or folder is None else projects
    belongings.remove_projects(store, chosen)
    if not chosen:
        return Report(chosen, ["No project's folder is gone."])
    return Report(chosen, [f"Forgot {project.path}." for project in chosen])


def notice_move(ctx: Context) -> None:
    """Take over what certainly is this repository's own. It switches nothing on."""
    for former in former_places(ctx):
        is_same = _recorded_inode(ctx.store, former) == token_inode(ctx.project)
        if is_same and not belongings.is_busy(ctx.store, former):
            _take_over(ctx, former)
    record_inode(ctx.store, ctx.project)


def confirm_move(ctx: Context) -> None:
    """Take over what may be this repository's own, on a person's word."""
    for former in former_places(ctx):
        if belongings.is_busy(ctx.store, former):
            fix = "wait for it or cancel it; `routines history --all --status running` shows it"
            raise UsageError(f"a run that began in {former.path} is still running; {fix}")
        _take_over(ctx, former)


def record_inode(store: Store, project: Project) -> None:
    inode = token_inode(project)
    if inode and inode != _recorded_inode(store, project) and store.projects.get(project.id):
        store.key_values.set(StateKey.TOKEN_INODE, inode, RoutineKey(project.id, ""))


def _recorded_inode(store: Store, project: Project) -> str | None:
    return store.key_values.get(StateKey.TOKEN_INODE, str, RoutineKey(project.id, ""))


def _take_over(ctx: Context, former: Project) -> None:
    """Move a former place's state here. Files move before the commit, so a crash redoes all."""
    store = ctx.store
    home = ctx.project.at_home
    new = replace(home, path=str(home.top / former.prefix), prefix=former.prefix)
    _reconnect_worktrees(new)
    with store.transaction():
        if store.projects.get(former.id) is None:  # another command was quicker
            return
        armed_here = {s.routine for s in store.switches.of_project(new.id) if s.enabled}
        belongings.move_project(store, former, new)
        for switch in store.switches.of_project(new.id):
            if switch.enabled and switch.routine not in armed_here:
                # Its runs keep their places, and wait with it.
                store.switches.update(switch, enabled=False, reason=OffReason.MOVED, next_due=None)
        record_inode(store, new)


def _reconnect_worktrees(project: Project) -> None:
    """Repair the runner's worktrees. `git worktree repair` would rewrite the user's too."""
    for folder in paths.state_folder("worktrees").iterdir():
        admin = Worktree(project, folder.name).admin
        if admin.is_dir() and (folder / ".git").is_file():
            write_atomically(folder / ".git", b"gitdir: " + bytes(admin) + b"\n")


class Cleanup(Struct, frozen=True, omit_defaults=True):
    removed: list[str]
    kept: list[str]  # past retention, but the only copy of work that nobody has reviewed
    removed_worktrees: list[str] = []
    kept_worktrees: list[str] = []


def clean_up(ctx: Context, *, force: bool = False, dry_run: bool = False) -> Report[Cleanup]:
    """Remove the refs of old runs, and the worktrees that were kept."""
    if force:
        require_a_person(ctx.store, "remove unreviewed work")
    refresh_proposals(ctx)
    removed, kept = run_refs.remove_old_refs(
        ctx,
        retention.cutoff(ctx.store, ctx.settings, ctx.now),
        lambda ref: not force and _may_await_review(ctx, ref),
        dry_run=dry_run,
    )
    cleanup = Cleanup(removed, kept)
    for worktree in retention.kept_worktrees(ctx):
        # An empty one is left by a removal that failed.
        has_work = worktree.exists() and any(worktree.folder.iterdir())
        if has_work and not force:
            cleanup.kept_worktrees.append(str(worktree.folder))
            continue
        cleanup.removed_worktrees.append(str(worktree.folder))
        if not dry_run:
            worktree.remove()
    return Report(cleanup, _describe_cleanup(ctx, cleanup, dry_run=dry_run))


def _describe_cleanup(ctx: Context, cleanup: Cleanup, *, dry_run: bool) -> list[str]:
    verb = "Would remove" if dry_run else "Removed"
    age = counted(ctx.settings.retention.days, "day")
    lines = [f"{verb} {counted(len(cleanup.removed), 'ref')} older than {age}."]
    lines += [f"{verb} the worktree {folder}." for folder in cleanup.removed_worktrees]
    if kept := [*cleanup.kept, *cleanup.kept_worktrees]:
        lines.append("Kept the only copy of unreviewed work, which --force removes:")
        lines += [f"  {name}" for name in kept]
    return lines


def _may_await_review(ctx: Context, ref: str) -> bool:
    """Say whether a ref may hold work to review. What a person did in `open` always may."""
    if ref.endswith("/reviewed") or ref.startswith(START_REFS):
        return False
    if "/open-" in ref:
        return True
    run = run_refs.run_of(ctx, ref)
    return run is None or kind_of(run).awaits_review
