"""Changes that a run saved and did not propose, which a later run carries on from."""

from msgspec.structs import replace

from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.repo import diffs, merging
from routines_runner.repo.git import Git
from routines_runner.repo.messages import commit_message


def on_top(git: Git, start: Start, earlier: Run) -> Start:
    """Return the start with that run's changes on top, but none of the commits under them."""
    if not (earlier.commit and earlier.base_commit and git.resolve(earlier.commit)):
        return start
    start = replace(start, unfinished_run=earlier.id)
    onto = start.carried or start.base_commit
    since = git.ask("merge-base", earlier.base_commit, earlier.commit) or earlier.base_commit
    try:
        tree = merging.merged_tree(git, onto, earlier.commit, since)
    except merging.ConflictError as error:
        remark = f"The changes of run {earlier.id} are left out, as {error}; they stay saved."
        return replace(start, remarks=(*start.remarks, remark), unfinished_conflicts=True)
    message = commit_message(earlier.summary, earlier.routine, earlier.id)
    return replace(
        start,
        remarks=(*start.remarks, f"It carries on from the changes of run {earlier.id}."),
        unfinished=git.commit(tree, [onto], message),
    )


def goes_further(git: Git, handed_over: str, commit: str, earlier: Run) -> bool:
    """Whether the commit changes more than that run did. To redo the same lines is no progress."""
    if not (earlier.commit and earlier.base_commit and git.resolve(earlier.commit)):
        return True
    before = diffs.size(git, earlier.base_commit, earlier.commit)
    return diffs.size(git, handed_over, commit) > before
