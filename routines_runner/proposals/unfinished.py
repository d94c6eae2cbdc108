"""Changes that a run saved and did not propose, which a later run carries on from."""

from collections.abc import Iterator

from msgspec.structs import replace

from routines_runner.models.runs import Run
from routines_runner.models.work import Conflict, Standing, Start
from routines_runner.proposals import conflicts
from routines_runner.repo import diffs, markers
from routines_runner.repo.git import Git
from routines_runner.repo.messages import commit_message


def on_top(
    git: Git, start: Start, earlier: Run, its_start: Start | None, *, resolves: bool
) -> Start:
    """Return the start with that run's changes on top, but none of the commits under them."""
    if not (earlier.commit and earlier.base_commit and git.resolve(earlier.commit)):
        return start
    committed = start.carried or start.base_commit
    onto = start.unfinished or committed
    made_on = earlier.base_commit
    if its_start and not git.is_ancestor(its_start.on_base, start.base_commit):
        resolves = False  # a conflict's side could bring back what the base has dropped
    elif its_start and start.open_conflicts and _has_the_same_proposal(its_start, start):
        # One merge of both keeps what it has resolved, and puts no conflict inside another.
        onto = start.base_commit
        made_on = its_start.base_commit
    since = git.ask("merge-base", made_on, earlier.commit) or made_on
    merged = conflicts.merge(git, onto, earlier.commit, since, resolves=resolves)
    message = commit_message(earlier.summary, earlier.routine, earlier.id)
    unfinished = git.commit(merged.to_work_on, [committed], message)
    found = {conflict.path: conflict for conflict in merged.conflicts}
    if resolves:
        for path in markers.marked_files(git, committed, unfinished):  # it may have left some
            found[path] = Conflict(path, earlier.commit, Standing.OPEN)
    found |= {conflict.path: conflict for conflict in _as_now(git, start, unfinished, found)}
    return replace(
        start,
        remarks=(*start.remarks, f"It carries on from the changes of run {earlier.id}."),
        unfinished=unfinished,
        unfinished_run=earlier.id,
        conflicts=tuple(found.values()),
    )


def _has_the_same_proposal(earlier: Start, start: Start) -> bool:
    return bool(earlier.carried) and earlier.proposal_tip == start.proposal_tip


def _as_now(
    git: Git, start: Start, unfinished: str, found: dict[str, Conflict]
) -> Iterator[Conflict]:
    """Yield the proposal's conflicts, as they stand with the unfinished changes on top."""
    yield from start.left_out
    if not start.unfinished:
        return
    changed = git.changed_files(start.unfinished, unfinished)
    for conflict in start.open_conflicts:
        if conflict.path in found:
            yield replace(found[conflict.path], commit=conflict.commit)
        elif conflict.path in changed:
            yield replace(conflict, standing=Standing.RESOLVED)
        else:
            yield conflict


def goes_further(git: Git, handed_over: str, commit: str, earlier: Run) -> bool:
    """Whether the commit changes more than that run did. To redo the same lines is no progress."""
    if not (earlier.commit and earlier.base_commit and git.resolve(earlier.commit)):
        return True
    before = diffs.size(git, earlier.base_commit, earlier.commit)
    return diffs.size(git, handed_over, commit) > before
