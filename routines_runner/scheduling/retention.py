"""Delete old logs and history. The refs of real work are left to a person's `routines gc`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from routines_runner.kinds import kind_of
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.names import RUN_REFS, START_REFS, start_ref
from routines_runner.repo.worktree import Worktree
from routines_runner.run import log, tool_calls
from routines_runner.run.undo import record
from routines_runner.sandbox import cache
from routines_runner.settings import Settings
from routines_runner.store import long_text
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import locks, paths, timeline

_BATCH = 500  # so that no transaction keeps a due run waiting


def cutoff(store: Store, settings: Settings, now: datetime) -> datetime:
    """Return the moment before which history may go, whatever the wall clock has done since."""
    return read_clock(store, now).ago(timedelta(days=settings.retention.days))


def read_clock(store: Store, now: datetime) -> timeline.Timeline:
    """Return the timeline, brought up to now.

    Call it before history is made too, so that a time which later proves wrong is known.
    """
    return timeline.read(now, store.past.last_ending)


def trim_logs(ctx: Context, latest: Run) -> None:
    """Delete the routine's oldest logs. Tries are counted apart, and push out no real run's."""
    kept = ctx.settings.retention.logs
    tries = latest.is_try
    for run in ctx.store.runs.logged(ctx.project.id, latest.routine, skip=kept, tries=tries):
        if run.ended:
            remove_files(run)
            if run.is_command:  # its output is bulk, where an agent's answer is history
                long_text.keep_only(run.id, run.request)  # for a reply, or `items --redo`
            ctx.store.runs.update(run, log=None)


def trim_history(store: Store, settings: Settings, now: datetime) -> None:
    before = cutoff(store, settings, now)
    while expired := store.runs.expired(before, _BATCH):
        for run in expired:
            remove_files(run)
            record.remove(run.id)
        for project in filter(None, map(store.projects.get, {run.project for run in expired})):
            remove_refs(project, expired)
        with store.transaction():
            for run in expired:
                store.runs.remove(run)
    store.spending.remove_before(before)
    cache.remove_unused(before)


def trim_generated(ctx: Context) -> None:
    """Delete the old loops and reminders that are off and have no history left."""
    before = cutoff(ctx.store, ctx.settings, ctx.now)
    for name in ctx.library.generated.names():
        switch = ctx.switch(name)
        file = ctx.library.generated.folder / f"{name}.md"
        if file.stat().st_mtime >= before.timestamp():
            continue
        if ctx.enabled_switch(name) or ctx.store.runs.history(ctx.project.id, name, 1):
            continue
        file.unlink()
        with suppress(OSError):
            (ctx.project.logs / name).rmdir()
        if switch:
            ctx.store.switches.remove(switch)


def remove_refs(project: Project, runs: Iterable[Run]) -> None:
    """Delete the runs' refs that await no review. What `open` made is left to `gc`."""
    by_id = {run.id: run for run in runs if run.project == project.id}

    def is_unwanted(ref: str) -> bool:
        id, _, name = ref.split("/", 2)[2].partition("/")
        if id not in by_id:
            return False
        is_of_an_attempt = name[:1].isdigit()
        if is_of_an_attempt and not kind_of(by_id[id]).awaits_review:
            return True
        return ref == start_ref(id)

    with suppress(GitError):  # it may have no repository, or none any more
        git = git_of(project)
        refs = git("for-each-ref", "--format=%(refname)", RUN_REFS, START_REFS).split()
        if deletions := "".join(f"delete {ref}\n" for ref in refs if is_unwanted(ref)):
            git("update-ref", "--no-deref", "--stdin", stdin=deletions)


def kept_worktrees(ctx: Context) -> list[Worktree]:
    """Return the project's worktrees that have outlived their run, with work that is not saved."""
    if ctx.project.git_dir is None:
        return []
    folders = sorted(paths.state_folder("worktrees").iterdir())
    worktrees = [Worktree(ctx.project, folder.name) for folder in folders]
    return [worktree for worktree in worktrees if _is_left_over(ctx, worktree)]


def _is_left_over(ctx: Context, worktree: Worktree) -> bool:
    """Whether it is this project's, and neither a run nor `open` works in it."""
    name = worktree.folder.name
    run_id = name.partition("-")[0]
    run = ctx.store.runs.get(run_id)
    if run is None and not worktree.admin.exists():
        return False
    if run and (run.project != ctx.project.id or not run.ended):
        return False
    if any(other.worktree == name for other in ctx.store.runs.running()):
        return False
    return not locks.is_locked(paths.opened_lock(name))


def remove_files(run: Run) -> None:
    remove_agent_output(run)
    if run.log:
        log.remove(run.log)


def remove_agent_output(run: Run) -> None:
    """Remove what the state folder has of the agent's events."""
    paths.stream_file(run.id).unlink(missing_ok=True)
    tool_calls.remove(run)
