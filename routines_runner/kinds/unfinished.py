"""Bring what a run had changed when it asked or failed into the worktree of the reply."""

from msgspec.structs import replace

from routines_runner.kinds.memory import earlier_turns
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.repo import merging
from routines_runner.repo.git import git_of
from routines_runner.repo.messages import commit_message
from routines_runner.store.context import Context


def with_unfinished_work(ctx: Context, run: Run, start: Start) -> Start:
    """Return the start with that run's changes on top, but none of the commits under them."""
    git = git_of(ctx.project)
    earlier = _stopped_short(ctx, run)
    if not (earlier and earlier.commit and earlier.base_commit and git.resolve(earlier.commit)):
        return start
    onto = start.carried or start.base_commit
    since = git.ask("merge-base", earlier.base_commit, earlier.commit) or earlier.base_commit
    try:
        tree = merging.merged_tree(git, onto, earlier.commit, since)
    except merging.ConflictError as error:
        remark = f"The changes of run {earlier.id} are left out, as {error}; they stay saved."
        return replace(start, remarks=(*start.remarks, remark), unfinished_conflicts=True)
    message = commit_message(earlier.summary, run.routine, earlier.id)
    return replace(
        start,
        remarks=(*start.remarks, f"It carries on from the changes of run {earlier.id}."),
        unfinished=git.commit(tree, [onto], message),
    )


def _stopped_short(ctx: Context, run: Run) -> Run | None:
    """Return the thread's latest turn that failed with changes, or whose question is still open.

    What was cancelled or dismissed is not wanted.
    """
    for earlier in filter(run.answers, reversed(earlier_turns(ctx, run))):
        if earlier.reason is Reason.EXPLAINED:
            continue
        if earlier.succeeded:
            return earlier if _still_asks(ctx, earlier) else None
        if earlier.commit and earlier.status is Status.FAILED:
            return earlier
    return None


def _still_asks(ctx: Context, run: Run) -> bool:
    """Whether its question is open. A later run that asked the same may hold it now."""
    still_open = ctx.store.runs.questions(run.project, run.routine)
    return any(other.question == run.question for other in still_open)
