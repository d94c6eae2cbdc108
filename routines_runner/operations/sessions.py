"""`open`: resume a run's agent session in the terminal."""

import os
import signal
import subprocess
from pathlib import Path

from msgspec import Struct

from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.executors import executor_of
from routines_runner.kinds import routine_of
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run, new_run_id
from routines_runner.models.work import Start, Work
from routines_runner.operations.authority import require_a_person
from routines_runner.proposals.base import reviewed_part
from routines_runner.repo import snapshot
from routines_runner.repo.git import git_of
from routines_runner.repo.masking import mask_settings
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import run_ref
from routines_runner.repo.worktree import Worktree
from routines_runner.run.enclosure import enclosure_of
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.secrets import from_keychain
from routines_runner.run.variables import engine_environment, without_actions_secrets
from routines_runner.store.context import Context
from routines_runner.system import globs, keychain, locks, paths
from routines_runner.system.secrets import read_secrets
from routines_runner.views.logs import run_with_log
from routines_runner.views.lookup import context_of, run_by_id


class Reopened(Struct, frozen=True):
    exit_code: int
    saved_at: str | None = None  # the ref of what was changed in the worktree
    kept_folder: Path | None = None


def reopen(ctx: Context, name_or_run: str) -> Reopened:
    require_a_person(ctx.store, "open a session")
    run = run_by_id(ctx, name_or_run) or run_with_log(ctx, name_or_run)
    ctx = context_of(ctx, run).in_checkout(run.request.checkout)
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")
    if not run.session_id:
        raise UsageError(f"run {run.id} has no agent session to open")
    executor_of(run).check_session(run)
    routine = routine_of(ctx, run)
    enclosure = enclosure_of(routine)
    name = run.worktree or AttemptFolder(run).name  # its session is full of that folder's paths
    its_own = Worktree(ctx.project, name) if ctx.project.git_dir else None
    enclosure.check_session(run.engine, its_own)
    commit = run.commit or run.base_commit
    if not (commit and (run.commit or routine is None or routine.worktree)):
        return Reopened(_run_interactively(ctx, run, routine, ctx.project.root))
    if git_of(ctx.project).resolve(commit) is None:
        raise UsageError(f"the commit of run {run.id} is no longer in the repository")
    worktree = enclosure.worktree(ctx.project, name)
    lock = locks.try_lock(paths.opened_lock(worktree.folder.name))
    if lock is None:
        raise UsageError(f"run {run.id} is open in another terminal")
    with lock:
        for other in ctx.store.runs.running():
            if other.worktree == worktree.folder.name:
                raise UsageError(f"run {other.id} is continuing that session; wait for it")
        return _in_worktree(ctx, run, routine, worktree, commit)


def _in_worktree(
    ctx: Context, run: Run, routine: Routine | None, worktree: Worktree, commit: str
) -> Reopened:
    # If the folder is still there, it holds work that was never saved, and is used as it is.
    patterns = routine.copy if routine else ()
    reviewed = reviewed_part(ctx.project, routine, commit)
    masked = {}
    if not worktree.exists():
        masked = _create(worktree, commit, reviewed, patterns)
    copied = {ctx.project.prefix + name for name in globs.find_contents(ctx.project.root, patterns)}
    untracked = copied - set(git_of(ctx.project).names("ls-tree", "-r", "--name-only", commit))
    work = Work(Start(reviewed, reviewed), commit, copied=tuple(untracked), masked=masked)
    try:
        exit_code = _run_interactively(ctx, run, routine, worktree.root)
    finally:
        saved_at, kept_folder = _save_and_remove(run, worktree, work)
    return Reopened(exit_code, saved_at, kept_folder)


def _create(
    worktree: Worktree, commit: str, reviewed: str, copy: tuple[str, ...]
) -> dict[str, tuple[str, str]]:
    """Create the worktree, and return the unreviewed settings that were hidden in it."""
    worktree.remove()  # git's record of it may have outlived the folder
    try:
        worktree.create(commit, reviewed)
        worktree.copy_ignored(copy)
        return mask_settings(worktree, reviewed, commit, ())
    except BaseException:
        worktree.remove()
        raise


def _save_and_remove(run: Run, worktree: Worktree, work: Work) -> tuple[str | None, Path | None]:
    ref = run_ref(run.id, f"open-{new_run_id()[:6]}")
    message = commit_message("Carry on by hand", run.routine, run.id)
    try:
        files = snapshot.take(worktree, work, worktree.head(otherwise=work.handed_over))
        saved = snapshot.save(worktree, work, files, ref, message)
    except RoutinesError as error:
        kept = f"the worktree is kept at {worktree.folder}"
        raise RoutinesError(f"the changes could not be saved ({error}); {kept}") from None
    if saved.unsaved:
        return saved.commit and ref, worktree.folder
    worktree.remove()
    return saved.commit and ref, None


def _run_interactively(ctx: Context, run: Run, routine: Routine | None, root: Path) -> int:
    engine = ENGINES[run.engine]
    secrets = read_secrets() | keychain.read(from_keychain(run.engine))
    env = engine_environment(run.engine, ctx.settings, os.environ, secrets)
    if routine:
        env = without_actions_secrets(env, routine) | routine.env
    executable = engine.find(ctx.settings, env.get("PATH"))
    if executable is None:
        raise RoutinesError(engine.not_found(ctx.settings))
    folder = root / routine.cwd if routine and (root / routine.cwd).is_dir() else root
    argv = [executable, *engine.resume_arguments(run.session_id or "")]
    # These are the agent's to act on, and this process must live to save the work.
    signals = (signal.SIGINT, signal.SIGHUP)
    handlers = {number: signal.signal(number, lambda *_: None) for number in signals}
    try:
        return subprocess.call(argv, cwd=folder, env=env | {"PWD": str(folder)})
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
