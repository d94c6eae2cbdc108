"""`open`: carrying on a run's agent session by hand."""

import os
import signal
import subprocess
from pathlib import Path

from msgspec import Struct

from routines_runner.engines import ENGINES
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.runs import Run, new_run_id
from routines_runner.models.work import Start, Work
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.following import run_with_log
from routines_runner.operations.projects import context_of
from routines_runner.repo import snapshot
from routines_runner.repo.names import run_ref
from routines_runner.repo.worktree import Worktree
from routines_runner.run.variables import engine_environment
from routines_runner.scheduling.context import Context
from routines_runner.system.secrets import read_secrets


class Reopened(Struct, frozen=True):
    exit_code: int
    saved_at: str | None = None  # the ref of what was changed in the worktree
    kept_folder: Path | None = None


def reopen(ctx: Context, name_or_run: str) -> Reopened:
    require_a_person(ctx.store, "open a session")
    run = ctx.store.runs.get(name_or_run) or run_with_log(ctx, name_or_run)
    ctx = context_of(ctx, run)
    if not run.ended:
        raise UsageError(f"run {run.id} is still {run.status}; wait for it, or cancel it")
    if not run.session_id:
        raise UsageError(f"run {run.id} has no agent session to open")
    definition = ctx.library.on_disk(run.routine)
    routine = definition.routine if definition else None
    cwd, commit = routine.cwd if routine else ".", run.commit or run.base_commit
    if not (commit and (run.commit or routine is None or routine.worktree)):
        return Reopened(_converse(ctx, run, ctx.project.root, cwd))
    label = f"open-{new_run_id()[:6]}"
    worktree = Worktree(ctx.project, f"{run.id}-{label}")
    try:
        worktree.create(commit)
        worktree.init_submodules()
        copied = worktree.copy_ignored(routine.copy if routine else ())
        exit_code = _converse(ctx, run, worktree.folder, cwd)
    except RoutinesError:
        worktree.remove()
        raise
    work, ref = Work(Start(commit, commit), commit, copied=tuple(copied)), run_ref(run.id, label)
    message = f"Carry on by hand\n\nRoutine: {run.routine}\nRoutine-Run: {run.id}\n"
    saved = snapshot.save(worktree, work, ref, message)
    if snapshot.changed_submodules(worktree, work, saved):
        return Reopened(exit_code, saved and ref, worktree.folder)
    worktree.remove()
    return Reopened(exit_code, saved and ref)


def _converse(ctx: Context, run: Run, root: Path, cwd: str) -> int:
    engine = ENGINES[run.engine]
    env = engine_environment(run.engine, ctx.settings, os.environ, read_secrets())
    executable = engine.find(ctx.settings, env.get("PATH"))
    if executable is None:
        raise RoutinesError(engine.not_found(ctx.settings))
    folder = root / cwd if (root / cwd).is_dir() else root
    argv = [executable, *engine.resume_arguments(run.session_id or "")]
    # These are the agent's to act on, and this process must live to save the work.
    signals = (signal.SIGINT, signal.SIGHUP)
    handlers = {number: signal.signal(number, lambda *_: None) for number in signals}
    try:
        return subprocess.call(argv, cwd=folder, env=env | {"PWD": str(folder)})
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
