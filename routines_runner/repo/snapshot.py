"""Commit all that is in a worktree, whatever the agent did to its git state."""

import filecmp
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from routines_runner.models.work import Work
from routines_runner.repo import diffs, nested, private_git, tracked
from routines_runner.repo.diffs import ABSENT, GITLINK, Entry
from routines_runner.repo.git import Git, GitError, git_dir, git_of
from routines_runner.repo.submodules import added_gitlinks, folders_of, submodules
from routines_runner.repo.worktree import Worktree
from routines_runner.system.text import one_line

_FILE_MODES = ("100644", "100755")
# For a folder that it cannot list or enter, git only warns. The exception is about its settings.
_LEFT_UNREAD = re.compile(
    rb"could not open directory|^(?!warning: unable to access).*: Permission denied$", re.MULTILINE
)


class Saved(Struct, frozen=True):
    commit: str | None  # None if the run has changed nothing
    abandoned: list[str]  # the refs of commits that the agent switched away from
    unsaved: list[str]  # submodules and repositories with work that only the folder has


def save(worktree: Worktree, work: Work, ref: str, message: str) -> Saved:
    """Commit what is uncommitted and keep it at `ref`, and keep every other commit beside it."""
    head = _head(worktree, work)
    tree = work.given_to_verify or _tree_on(worktree, work, head)
    result = _commit_of(worktree, work, head, tree, message)
    accounted_for = [work.handed_over]
    if result:
        result = _without_copies(worktree, work, result, message)
        _keep(worktree, ref, result)
        accounted_for.append(head)
    abandoned = []
    for commit in _left_behind(worktree, head, but=accounted_for):
        name = f"{ref}-left-{commit[:10]}"
        _keep(worktree, name, _without_copies(worktree, work, commit, message))
        if commit != head:
            abandoned.append(name)
    folders = folders_of(git_of(worktree.project), tree)
    unsaved = nested.changed_submodules(worktree, work.handed_over, folders if result else {})
    return Saved(result, abandoned, unsaved + nested.keep_commits(worktree, folders, ref))


def write_tree(worktree: Worktree, work: Work) -> str:
    """Return the tree of what is in the folder, less all that nobody changed."""
    return _tree_on(worktree, work, _head(worktree, work))


def _commit_of(worktree: Worktree, work: Work, head: str, tree: str, message: str) -> str | None:
    """Return a commit with that tree, or None if the run has changed nothing."""
    git = git_of(worktree.project)
    if tree in (git.tree(work.handed_over), work.after_setup):
        return None
    if head == work.handed_over or tree != git.tree(head):
        return git.commit(tree, [head], message)
    if _only_looked_at(worktree, head, work):
        return None
    return head


def _tree_on(worktree: Worktree, work: Work, head: str) -> str:
    if not worktree.exists():
        return worktree.refs.tree(head)
    git = worktree.private_index(worktree.folder, head)
    _remove(git, _own_repositories(worktree, work, head))
    tracked.follow_the_run(worktree, git)
    with nested.opened(git) as has_new_files:
        # `--all` would read every folder a second time.
        added = git.run("add", "--all" if has_new_files else "--update", "--sparse")
    if added.returncode != 0 or _LEFT_UNREAD.search(added.stderr):
        raise GitError(f"git add failed: {one_line(added.stderr.decode(errors='replace'))}")
    _remove(git, list(work.copied))
    tree = git("write-tree")
    unchanged = _phantoms(worktree, work, head, tree) | _still_masked(git, work, tree)
    return _with_entries(worktree, tree, unchanged) if unchanged else tree


def _own_repositories(worktree: Worktree, work: Work, head: str) -> list[str]:
    """Return the repositories that the agent made and committed, whose pointers lead nowhere."""
    git = git_of(worktree.project)
    if not (new := added_gitlinks(git, work.handed_over, head)):
        return []
    shared = {
        m.path for m in submodules(git, head) if nested.is_published(worktree, m.path, m.commit)
    }
    return [path for path in new if path not in shared]


def _head(worktree: Worktree, work: Work) -> str:
    if head := worktree.refs.resolve("HEAD"):
        return head
    # On a branch with no commit yet, git would not show HEAD's reflog.
    worktree.refs.ask("update-ref", "--no-deref", "HEAD", work.handed_over)
    return work.handed_over


def _phantoms(worktree: Worktree, work: Work, head: str, tree: str) -> dict[str, Entry]:
    """Return the earlier entries of what git takes for a change, and a proposal must not hold."""
    git = git_of(worktree.project)
    changes = diffs.changes(git, work.handed_over, tree)
    found = {
        path: old
        for path, (old, new) in changes.items()
        if new.mode == GITLINK and not nested.is_published(worktree, path, new.id)
    }
    if any(new.mode == ABSENT for _, new in changes.values()):
        found |= _only_left_out(worktree, work, head, tree)
    since = work.handed_over
    if any(path.endswith(".gitattributes") for path in changes):
        # What the agent committed under its new attributes, it converted on purpose.
        since = head
        changes = diffs.changes(git, head, tree)
    files = [
        path
        for path, (old, new) in changes.items()
        if old.mode in _FILE_MODES and new.mode in _FILE_MODES
    ]
    for path in _as_checked_out(worktree, since, files):
        old, new = changes[path]
        found[path] = Entry(new.mode, old.id)
    return found


def _only_left_out(worktree: Worktree, work: Work, head: str, tree: str) -> dict[str, Entry]:
    """Return the entries of the files that the agent's sparse checkout has taken off the disk."""
    left_out = worktree.left_out() - work.masked.keys()
    if not left_out:
        return {}
    changes = diffs.changes(worktree.refs, head, tree)
    return {p: old for p, (old, new) in changes.items() if new.mode == ABSENT and p in left_out}


def _as_checked_out(worktree: Worktree, commit: str, paths: list[str]) -> list[str]:
    """Return the files whose bytes are those that a checkout of the commit gives.

    Line ends and filters can turn such a file into another blob on its way back.
    """
    if not paths:
        return []
    with tempfile.TemporaryDirectory(dir=worktree.admin) as name:
        git = worktree.private_index(Path(name), commit)
        git = git.within(git.folder, GIT_LFS_SKIP_SMUDGE="1")  # the run may have named a server
        git("checkout-index", "-z", "--stdin", stdin="\0".join(paths))
        return filecmp.cmpfiles(name, worktree.folder, paths, shallow=False)[0]


def _still_masked(git: Git, work: Work, tree: str) -> dict[str, Entry]:
    """Return the proposed entries of the settings files that the agent was not shown."""
    if not work.masked:
        return {}
    rewritten = diffs.changes(git, work.start.on_base, tree)
    return {path: Entry(*entry) for path, entry in work.masked.items() if path not in rewritten}


def _with_entries(worktree: Worktree, tree: str, entries: Mapping[str, Entry]) -> str:
    git = worktree.private_index(worktree.admin, tree)
    git("update-index", "-z", "--index-info", stdin=diffs.index_info(entries))
    return git("write-tree")


def _remove(git: Git, files: list[str]) -> None:
    if files:
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(files))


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


def _without_copies(worktree: Worktree, work: Work, commit: str, message: str) -> str:
    """Return the commit, or one in its place if the agent has committed a copied file."""
    git = git_of(worktree.project)
    if not work.copied:
        return commit
    if git.touched_files(f"{work.handed_over}..{commit}").isdisjoint(work.copied):
        return commit
    index = worktree.private_index(worktree.admin, commit)
    _remove(index, list(work.copied))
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
