"""All that is kept for a routine or a project, and how it follows a rename or a move, or goes.

That is its rows in the state file, its runs' files, its sandbox caches, and the files of its loops
and reminders. Branches and notes are in the repository, and `proposals/renaming.py` has them.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from routines_runner.definition.generated import Generated
from routines_runner.errors import UsageError
from routines_runner.kinds import kind_of
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.repo.project import choose_home, has_only_peers
from routines_runner.run import log
from routines_runner.run.undo import record
from routines_runner.sandbox import cache
from routines_runner.scheduling import retention
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.store.state import Store
from routines_runner.system.files import remove_tree


def is_busy(store: Store, project: Project) -> bool:
    """Whether a run of it is running, which will settle under the id that it was claimed with."""
    return any(run.project == project.id for run in store.runs.running())


def rename_routine(store: Store, project: Project, old: str, new: str) -> None:
    """Move all that is kept to the new name. Call it in a transaction, and again if that fails."""
    old_logs = project.logs / old
    _move_logs(store, project, old_logs, project.logs / new, lambda run: run.routine == old)
    with suppress(OSError):  # it holds a file of the user's
        old_logs.rmdir()
    cache.rename(project, old, new)
    store.key_values.set(
        StateKey.TEAM, None, RoutineKey(project.id, old)
    )  # a copy of the old name's record
    store.projects.rename_routine(project, old, new)


def move_project(store: Store, former: Project, new: Project) -> None:
    """Follow a repository to its new place. Call it in a transaction, and again if that is lost."""
    _move_logs(store, former, former.logs, new.logs, lambda run: True)
    _merge(store, former, new)


def unite_peers(store: Store, project: Project) -> bool:
    """Make the worktrees of a repository with no main checkout into one project.

    What is stored under another worktree than its home was left by a home that was removed, or by
    0.1.0. Return whether this can apply.
    """
    if not (project.token and has_only_peers(project)):
        return False
    stored = store.projects.peers_of(project)
    home = choose_home(project, [peer.top for peer in (*stored, project)])
    for peer in stored:
        if home and peer.id != home.id and not is_busy(store, peer):
            _merge(store, peer, home)
    return True


def _merge(store: Store, other: Project, home: Project) -> None:
    """Give the home all that the other project has. The logs stay in their folder."""
    Generated(other).move_to(home)
    cache.move_all(other, home)
    store.projects.merge(other, home)


def remove_projects(store: Store, projects: list[Project]) -> None:
    """Remove all but the logs in their own folders. If one of them is busy, remove nothing."""
    tries: list[Run] = []
    with store.transaction():
        for project in projects:
            if is_busy(store, project):
                raise UsageError(f"a run of {project.path} is still running; cancel it first")
        for project in projects:
            tries += store.runs.matching(project.id, None, (), None, tries=True)
            _remove_files_of_runs(store, project)
            store.key_values.remove_project(project.id)
            store.projects.remove(project)
    for project in projects:  # these can be slow, so they wait until the write lock is free
        remove_tree(Generated(project).folder)
        cache.remove_all(project)
        retention.remove_refs(project, tries)


def _remove_files_of_runs(store: Store, project: Project) -> None:
    for run in store.runs.logged_in(project.id):
        retention.remove_agent_output(run)
        if run.log:
            kind_of(run).forget_log(run.log)
    for run_id in store.runs.ids_in(project.id):
        record.remove(run_id)
    store.runs.remove_long_text_in(project.id)


def _move_logs(
    store: Store, project: Project, source: Path, target: Path, is_meant: Callable[[Run], bool]
) -> None:
    logged = store.runs.logged_in(project.id)
    taken = {run.log for run in logged}
    for run in filter(is_meant, logged):
        if run.log and Path(run.log).is_relative_to(source):
            path = str(target / Path(run.log).relative_to(source))
            if path not in taken:  # by a run of the new name, in the same second
                log.move(run.log, path)
                store.runs.update(run, log=path)
