"""Put earlier changes on top of a run's start although they conflict, and say what came of that."""

from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.runs import Run
from routines_runner.models.work import Conflict, Standing, Start, Work
from routines_runner.proposals.fork import Fork
from routines_runner.repo import diffs, markers, merging
from routines_runner.repo.git import Git
from routines_runner.repo.masking import is_setting
from routines_runner.repo.messages import commit_message
from routines_runner.system.text import some_of

LEFT_OUT = "left-out"  # the last part of the ref of what a conflict has taken off a proposal


class Merged(Struct, frozen=True):
    what_merges: str  # a tree in which each file in conflict is as the newer side has it
    to_work_on: str  # that, with the open conflicts as git left them
    conflicts: tuple[Conflict, ...]


def merge(git: Git, newer: str, earlier: str, since: str | None, *, resolves: bool) -> Merged:
    """Merge earlier changes into a newer commit. `resolves` says that the run can do the rest."""
    merged = merging.merge_files(git, newer, earlier, since)
    if merged.is_clean:
        return Merged(merged.tree, merged.tree, ())
    marked = markers.marked_files(git, newer, merged.tree)
    conflicts = []
    for path in merged.files:
        # An agent is not shown unreviewed settings, so it cannot resolve a conflict in them.
        standing = Standing.OPEN if resolves and not is_setting(path) else Standing.LEFT_OUT
        cause = " ".join(text for paths, text in merged.notes if path in paths)
        conflicts.append(Conflict(path, earlier, standing, "" if path in marked else cause))
    left_out = [conflict.path for conflict in conflicts if conflict.standing is Standing.LEFT_OUT]
    return Merged(
        what_merges=_without(git, merged.tree, merged.files, newer),
        to_work_on=_without(git, merged.tree, left_out, newer),
        conflicts=tuple(conflicts),
    )


def _without(git: Git, tree: str, files: Collection[str], newer: str) -> str:
    """Return the tree with those files as the newer side has them, and any folder in their way."""
    if not files:
        return tree
    places = tuple(f"{name}/" for path in files for name in (path, markers.real_name(path)))
    changes = diffs.changes(git, newer, tree)
    entries = {path: old for path, (old, _) in changes.items() if f"{path}/".startswith(places)}
    return diffs.tree_with(git, tree, entries)


def with_proposal(git: Git, start: Start, fork: Fork, run: Run, *, resolves: bool) -> Start:
    """Return the start with the proposal on top."""
    onto = start.base_commit
    start = replace(start, proposal_tip=fork.tip)
    subject = f"Merge {start.base}"
    try:
        carried = fork.carry(commit_message(subject, run.routine, run.id), onto=onto)
        return replace(start, carried=carried)
    except merging.ConflictError:
        dropped = [point for point in fork.points if not git.is_ancestor(point, onto)]
    if dropped:
        # Neither the history nor a conflict's side may bring back what a person has taken out.
        merged = merge(git, onto, fork.tip, dropped[0], resolves=False)
        parents = [onto]
    else:
        merged = merge(git, onto, fork.tip, None, resolves=resolves)
        parents = [fork.tip, onto]
    body = f"What conflicts is as {start.base} has it: {names_of(merged.conflicts)}."
    message = commit_message(body, run.routine, run.id, subject)
    carried = git.commit(merged.what_merges, parents, message)
    start = replace(start, carried=carried, conflicts=merged.conflicts)
    if not start.open_conflicts:
        return start
    return replace(start, unfinished=git.commit(merged.to_work_on, [carried], message))


def names_of(conflicts: Collection[Conflict]) -> str:
    return some_of(sorted({markers.real_name(conflict.path) for conflict in conflicts}))


class OneSided(Struct, frozen=True):
    """The conflicts among one commit's changes of which a run's result has only one side."""

    commit: str
    lost: list[Conflict]  # it lacks those changes
    overruled: list[Conflict]  # it lacks what the newer commits did


def one_sided(git: Git, work: Work) -> Iterator[OneSided]:
    result = work.commit or work.handed_over
    conflicts = work.start.conflicts
    for commit in dict.fromkeys(conflict.commit for conflict in conflicts):
        unlike_newer = set(git.changed_files(work.handed_over, result))
        unlike_earlier = set(git.changed_files(commit, result))
        lost = []
        overruled = []
        for conflict in (conflict for conflict in conflicts if conflict.commit == commit):
            path = markers.real_name(conflict.path)
            if path in unlike_earlier:
                if conflict.standing is Standing.LEFT_OUT or path not in unlike_newer:
                    lost.append(conflict)
            elif path in unlike_newer:
                overruled.append(conflict)
        yield OneSided(commit, lost, overruled)
