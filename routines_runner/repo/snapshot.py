"""Commit all that is in a worktree, whatever the agent did to its git state."""

import filecmp
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from routines_runner.models.work import Work
from routines_runner.repo import diffs, nested, private_git, tracked
from routines_runner.repo.diffs import ABSENT, GITLINK, Changes, Entry
from routines_runner.repo.git import GitError, git_dir, git_of
from routines_runner.repo.submodules import added_gitlinks, folders_of, submodules
from routines_runner.repo.worktree import Staged, Worktree
from routines_runner.system.text import one_line

_FILE_MODES = ("100644", "100755")
# For a folder that it cannot list or enter, git only warns. The exception is about its settings.
_LEFT_UNREAD = re.compile(
    rb"could not open directory|^(?!warning: unable to access).*: Permission denied$", re.MULTILINE
)


class Snapshot(Struct, frozen=True):
    """A worktree's files at one moment."""

    head: str  # the commit that they were on top of
    tree: str
    changes: Changes  # since the commit that was handed over
    unmerged: tuple[str, ...]  # files that the run's git had in conflict


class Saved(Struct, frozen=True):
    commit: str | None  # None if the run has changed nothing
    abandoned: list[str]  # the refs of commits that the agent switched away from
    unsaved: list[str]  # submodules and repositories with work that only the folder has


def take(worktree: Worktree, work: Work, head: str) -> Snapshot:
    """Read what is in the folder, less all that nobody changed. `head` is HEAD's commit."""
    if not worktree.exists():
        return of_tree(worktree, work, head, worktree.refs.tree(head))
    staged = worktree.staged(head)
    unmerged = tuple(sorted(staged.unmerged))
    tree = _read_folder(worktree, work, head, staged)
    uncommitted = diffs.changes(worktree.refs, head, tree)
    changes = uncommitted
    if head != work.handed_over:
        changes = diffs.changes(worktree.refs, work.handed_over, tree)
    as_read = Snapshot(head, tree, changes, unmerged)
    if phantoms := _phantoms(worktree, work, as_read, uncommitted):
        return of_tree(worktree, work, head, _with_entries(worktree, tree, phantoms), unmerged)
    return as_read


def of_tree(
    worktree: Worktree, work: Work, head: str, tree: str, unmerged: tuple[str, ...] = ()
) -> Snapshot:
    """Return the snapshot of files that git has already."""
    return Snapshot(head, tree, diffs.changes(worktree.refs, work.handed_over, tree), unmerged)


def save(
    worktree: Worktree,
    work: Work,
    files: Snapshot,
    ref: str,
    message: str,
    leftovers: Mapping[str, Entry] = {},
) -> Saved:
    """Commit the files and keep that at `ref`, and keep every other commit beside it.

    `leftovers` are the earlier entries of the files that are no part of the work.
    """
    if leftovers:
        tree = _with_entries(worktree, files.tree, leftovers)
        files = of_tree(worktree, work, files.head, tree, files.unmerged)
    strays = [*work.copied, *(path for path, old in leftovers.items() if old.mode == ABSENT)]
    result = _commit_of(worktree, work, files, message)
    accounted_for = [work.handed_over]
    if result:
        result = _without(strays, worktree, work, result, message)
        _keep(worktree, ref, result)
        accounted_for.append(files.head)
    abandoned = []
    for commit in _left_behind(worktree, files.head, but=accounted_for):
        name = f"{ref}-left-{commit[:10]}"
        _keep(worktree, name, _without(work.copied, worktree, work, commit, message))
        if commit != files.head:
            abandoned.append(name)
    folders = folders_of(git_of(worktree.project), files.tree)
    unsaved = nested.changed_submodules(worktree, folders, files.changes, is_saved=bool(result))
    return Saved(result, abandoned, unsaved + nested.keep_commits(worktree, folders, ref))


def _commit_of(worktree: Worktree, work: Work, files: Snapshot, message: str) -> str | None:
    """Return a commit with those files, or None if the run has changed nothing."""
    git = git_of(worktree.project)
    if not files.changes and work.start.owed_to_the_proposal:
        # To take the newer side of each conflict is a result too, and the proposal must follow.
        return git.commit(files.tree, [work.handed_over], message)
    if not files.changes or files.tree == work.after_setup:
        return None
    if files.head == work.handed_over or files.tree != git.tree(files.head):
        return git.commit(files.tree, [files.head], message)
    if _only_looked_at(worktree, files.head, work):
        return None
    return files.head


def _read_folder(worktree: Worktree, work: Work, head: str, staged: Staged) -> str:
    """Return the tree that git makes of the folder."""
    index = worktree.private_index(worktree.folder, head)
    tracked.remove(index, _own_repositories(worktree, work, head))
    tracked.follow_the_run(index, staged)
    with nested.opened(index) as has_new_files:
        # `--all` would read every folder a second time.
        added = index.run("add", "--all" if has_new_files else "--update", "--sparse")
    if added.returncode != 0 or _LEFT_UNREAD.search(added.stderr):
        raise GitError(f"git add failed: {one_line(added.stderr.decode(errors='replace'))}")
    tracked.remove(index, work.copied)
    return index("write-tree")


def _own_repositories(worktree: Worktree, work: Work, head: str) -> list[str]:
    """Return the repositories that the agent made and committed, whose pointers lead nowhere."""
    git = git_of(worktree.project)
    if not (new := added_gitlinks(git, work.handed_over, head)):
        return []
    shared = {
        m.path for m in submodules(git, head) if nested.is_published(worktree, m.path, m.commit)
    }
    return [path for path in new if path not in shared]


def _phantoms(
    worktree: Worktree, work: Work, files: Snapshot, uncommitted: Changes
) -> dict[str, Entry]:
    """Return the earlier entries of what git takes for a change, and a proposal must not hold."""
    found = _unpublished_pointers(worktree, files.changes)
    found |= _only_left_out(worktree, work, uncommitted)
    if any(path.endswith(".gitattributes") for path in files.changes):
        # What the agent committed under its new attributes, it converted on purpose.
        found |= _only_converted(worktree, files.head, uncommitted)
    else:
        found |= _only_converted(worktree, work.handed_over, files.changes)
    return found | _still_masked(worktree, work, files.tree)


def _unpublished_pointers(worktree: Worktree, changes: Changes) -> dict[str, Entry]:
    """Return the earlier entries of the submodules whose new commits only the worktree has."""
    return {
        path: old
        for path, (old, new) in changes.items()
        if new.mode == GITLINK and not nested.is_published(worktree, path, new.id)
    }


def _only_left_out(worktree: Worktree, work: Work, uncommitted: Changes) -> dict[str, Entry]:
    """Return the entries of the files that the agent's sparse checkout has taken off the disk."""
    deleted = {path: old for path, (old, new) in uncommitted.items() if new.mode == ABSENT}
    if not deleted:
        return {}
    left_out = worktree.left_out() - work.masked.keys()
    return {path: old for path, old in deleted.items() if path in left_out}


def _only_converted(worktree: Worktree, commit: str, changes: Changes) -> dict[str, Entry]:
    """Return the entries of the changed files whose bytes are those of the commit's checkout.

    Line ends and filters can turn such a file into another blob on its way back.
    """
    earlier = {
        path: Entry(new.mode, old.id)
        for path, (old, new) in changes.items()
        if old.mode in _FILE_MODES and new.mode in _FILE_MODES
    }
    if not earlier:
        return {}
    with tempfile.TemporaryDirectory(dir=worktree.admin) as folder:
        git = worktree.private_index(Path(folder), commit)
        git = git.within(git.folder, GIT_LFS_SKIP_SMUDGE="1")  # the run may have named a server
        git("checkout-index", "-z", "--stdin", stdin="\0".join(earlier))
        same, _, _ = filecmp.cmpfiles(folder, worktree.folder, earlier, shallow=False)
    return {path: earlier[path] for path in same}


def _still_masked(worktree: Worktree, work: Work, tree: str) -> dict[str, Entry]:
    """Return the proposed entries of the settings files that the agent was not shown."""
    if not work.masked:
        return {}
    rewritten = diffs.changes(worktree.refs, work.start.on_base, tree)
    return {path: Entry(*entry) for path, entry in work.masked.items() if path not in rewritten}


def _with_entries(worktree: Worktree, tree: str, entries: Mapping[str, Entry]) -> str:
    index = worktree.private_index(worktree.admin, tree)
    index("update-index", "-z", "--index-info", stdin=diffs.index_info(entries))
    return index("write-tree")


def _keep(worktree: Worktree, ref: str, commit: str) -> None:
    # The ref is this run's alone, so a lock on it was left by a crash.
    (git_dir(worktree.project) / f"{ref}.lock").unlink(missing_ok=True)
    git_of(worktree.project)("update-ref", "--no-deref", ref, commit)


def _only_looked_at(worktree: Worktree, head: str, work: Work) -> bool:
    """Whether the agent only checked out an older commit, or someone's branch."""
    if git_of(worktree.project).is_ancestor(head, work.handed_over):
        return True
    arrivals = [how for commit, how in worktree.history() if commit == head]
    return bool(arrivals) and all(how.startswith("checkout: ") for how in arrivals)


def _without(
    strays: Sequence[str], worktree: Worktree, work: Work, commit: str, message: str
) -> str:
    """Return the commit, or one in its place if the agent has committed one of those files."""
    git = git_of(worktree.project)
    if not strays:
        return commit
    if git.touched_files(f"{work.handed_over}..{commit}").isdisjoint(strays):
        return commit
    index = worktree.private_index(worktree.admin, commit)
    tracked.remove(index, strays)
    fork = git.ask("merge-base", work.handed_over, commit) or work.handed_over
    return git.commit(index("write-tree"), [fork], message)


def _left_behind(worktree: Worktree, head: str, but: list[str]) -> list[str]:
    """Return the tips of the commits that were made in the worktree and that no ref reaches."""
    git = git_of(worktree.project)
    visited = {head, *dict(worktree.history())}.difference(but)
    if not visited:
        return []
    # What a ref held when the run began is the owner's, even if they have dropped it since.
    known = [*but, *private_git.lent_refs(worktree).values()]
    revisions = [*visited, *(f"^{commit}" for commit in known)]
    query = ("rev-list", "--ignore-missing", "--stdin", "--not", "--glob=refs/*")
    unreached = visited.intersection(git(*query, stdin="\n".join(revisions) + "\n").split())
    if not unreached:
        return []
    return git("merge-base", "--independent", *sorted(unreached)).split()
