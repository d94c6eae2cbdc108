"""Bring the history of a repository that has moved to its new place.

A copy has the same token as its original. So nothing moves while the original is there, and once
it has gone, only the inode of the token's file tells a move from a copy. Where that differs, as
after a move to another disk, a person must say that it was a move.
"""

from pathlib import Path

from msgspec.structs import replace

from routines_runner.definition.generated import Generated
from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.models.switch import OffReason
from routines_runner.repo.project import absence, token_inode
from routines_runner.repo.worktree import Worktree
from routines_runner.run import log
from routines_runner.sandbox import cache
from routines_runner.scheduling.end import switch_off
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark, RoutineKey
from routines_runner.system import paths
from routines_runner.system.files import write_atomically


def notice_move(ctx: Context) -> None:
    """Take over what certainly is this repository's own. It switches nothing on."""
    for former in _former_places(ctx):
        is_same = _recorded_inode(ctx.store, former) == token_inode(ctx.project)
        if is_same and not _is_busy(ctx.store, former):
            _take_over(ctx, former)
    record_inode(ctx.store, ctx.project)


def confirm_move(ctx: Context) -> None:
    """Take over what may be this repository's own, on a person's word."""
    for former in _former_places(ctx):
        if _is_busy(ctx.store, former):
            fix = "wait for it or cancel it; `routines history --all --status running` shows it"
            raise UsageError(f"a run that began in {former.path} is still running; {fix}")
        _take_over(ctx, former)


def describe_move(ctx: Context) -> str | None:
    if former := _former_places(ctx):
        return (
            f"If this repository has moved here from {former[0].top}, `routines enable --moved` "
            "brings its history and switches its routines on again."
        )
    if ctx.store.switches.any_off_as(ctx.project.id, OffReason.MOVED):
        return (
            "This repository has moved; `routines enable --moved` switches its routines on again."
        )
    return None


def record_inode(store: Store, project: Project) -> None:
    inode = token_inode(project)
    if inode and inode != _recorded_inode(store, project) and store.projects.get(project.id):
        store.marks.set(Mark.TOKEN_INODE, inode, RoutineKey(project.id, ""))


def _former_places(ctx: Context) -> list[Project]:
    """The stored projects, in any folder of this repository, that are no longer where they were."""
    return [other for other in ctx.store.projects.with_same_token(ctx.project) if absence(other)]


def _recorded_inode(store: Store, project: Project) -> str | None:
    return store.marks.get(Mark.TOKEN_INODE, str, RoutineKey(project.id, ""))


def _is_busy(store: Store, project: Project) -> bool:
    """A running attempt settles under the id that it was claimed with."""
    return any(run.project == project.id for run in store.runs.running())


def _take_over(ctx: Context, former: Project) -> None:
    """The files move before the commit, so after a crash all of it is done again."""
    store, home = ctx.store, ctx.project.at_home
    new = replace(home, path=str(home.top / former.prefix), prefix=former.prefix)
    there = Context.of(store, new, ctx.settings, ctx.now)
    _reconnect_worktrees(new)
    with store.transaction():
        if store.projects.get(former.id) is None:  # another command was quicker
            return
        Generated(former).move_to(new)
        cache.move_all(former, new)
        for run in store.runs.logged_in(former.id):
            if run.log and Path(run.log).is_relative_to(former.logs):
                path = str(new.logs / Path(run.log).relative_to(former.logs))
                log.move(run.log, path)
                store.runs.update(run, log=path)
        armed_here = {s.routine for s in store.switches.of_project(new.id) if s.enabled}
        store.projects.merge(former, new)
        for switch in store.switches.of_project(new.id):
            if switch.enabled and switch.routine not in armed_here:
                switch_off(there, switch, OffReason.MOVED)
        record_inode(store, new)


def _reconnect_worktrees(project: Project) -> None:
    """Only the runner's own, where `git worktree repair` would rewrite the user's too."""
    for folder in paths.state_folder("worktrees").iterdir():
        admin = Worktree(project, folder.name).admin
        if admin.is_dir() and (folder / ".git").is_file():
            write_atomically(folder / ".git", b"gitdir: " + bytes(admin) + b"\n")
