"""Commit all that is in a worktree, whatever the agent did to its git state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from routines_runner.models.work import Work
from routines_runner.repo.git import Git, GitError, git_dir, git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.system.text import one_line

_SUBMODULE_MODE = "160000"


def save(worktree: Worktree, work: Work, ref: str, message: str) -> str | None:
    """Commit what is uncommitted and keep it at `ref`. None if the run has changed nothing."""
    git = git_of(worktree.project)
    admin = Git(worktree.admin, {"GIT_DIR": str(worktree.admin)})  # works without the folder too
    head = admin.resolve("HEAD") or work.handed_over
    tree = _write_tree(worktree, head, work) if worktree.exists() else git.tree(head)
    result = None
    if tree != git.tree(work.handed_over):
        if tree != git.tree(head):
            result = git.commit(tree, [head], message)
        elif not _only_looked_at(worktree, head, work):
            result = head
    if result:
        result = _without_copies(worktree, work, result, message)
        _keep(worktree, ref, result)
    accounted_for = (work.handed_over, head) if result else (work.handed_over,)
    for commit in _left_behind(worktree, head, but=accounted_for):
        kept = _without_copies(worktree, work, commit, message)
        _keep(worktree, f"{ref}-left-{commit[:10]}", kept)
    return result


def left_behind_refs(worktree: Worktree, ref: str) -> list[str]:
    """Where `save` has put the commits that the agent switched away from."""
    return git_of(worktree.project)("for-each-ref", "--format=%(refname)", f"{ref}-left-*").split()


def changed_submodules(worktree: Worktree, work: Work, commit: str | None) -> list[str]:
    """Submodules with work in them. A commit holds only a pointer to it, so it is not saved."""
    git = git_of(worktree.project)
    entries = git.names("ls-tree", "-r", commit or work.handed_over) if worktree.exists() else []
    paths = (entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE))
    return [
        path
        for path in paths
        if _holds_work(worktree.folder / path, git.ask("rev-parse", f"{work.handed_over}:{path}"))
    ]


def _holds_work(submodule: Path, handed_over: str | None) -> bool:
    if not (submodule / ".git").exists():  # so git cannot tell what is new in it
        return submodule.is_dir() and any(submodule.iterdir())
    git = Git(submodule)
    known = ("--remotes", "--tags", *([handed_over] if handed_over else []))
    own = git.ask("rev-list", "-1", "--ignore-missing", "--all", "--reflog", "--not", *known)
    return own != "" or git.ask("status", "--porcelain", "--untracked-files=normal") != ""


def _keep(worktree: Worktree, ref: str, commit: str) -> None:
    # The ref is this run's alone, so a lock on it was left by a crash.
    (git_dir(worktree.project) / f"{ref}.lock").unlink(missing_ok=True)
    git_of(worktree.project)("update-ref", "--no-deref", ref, commit)


def _only_looked_at(worktree: Worktree, head: str, work: Work) -> bool:
    """Checking out an older commit or someone's branch is no change."""
    if git_of(worktree.project).is_ancestor(head, work.handed_over):
        return True
    arrivals = [how for commit, how in worktree.history() if commit == head]
    return bool(arrivals) and all(how.startswith("checkout: ") for how in arrivals)


def _write_tree(worktree: Worktree, head: str, work: Work) -> str:
    git = _with_private_index(worktree, worktree.folder, head)
    with _nested_repositories_opened(git):
        added = git.run("-c", "core.safecrlf=false", "add", "--all", "--sparse")
    # For a folder that it cannot read, git only warns, and leaves it out.
    if added.returncode != 0 or b"could not open directory" in added.stderr:
        raise GitError(f"git add failed: {one_line(added.stderr.decode(errors='replace'))}")
    return _tree_without(git, work.copied)


def _without_copies(worktree: Worktree, work: Work, commit: str, message: str) -> str:
    """If the agent has committed a copied file, its commits become one that leaves it out."""
    git = git_of(worktree.project)
    if not (work.copied and _commits_any(git, f"{work.handed_over}..{commit}", work.copied)):
        return commit
    tree = _tree_without(_with_private_index(worktree, worktree.admin, commit), work.copied)
    fork = git.ask("merge-base", work.handed_over, commit) or work.handed_over
    return git.commit(tree, [fork], message)


def _with_private_index(worktree: Worktree, folder: Path, commit: str) -> Git:
    """The agent may have left its own index locked or broken."""
    index = worktree.admin / "routines-index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    own = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(folder), "LC_ALL": "C"}
    git = Git(folder, {**worktree.git.env, **own})
    git("read-tree", commit)
    return git


def _tree_without(git: Git, files: tuple[str, ...]) -> str:
    if files:
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(files))
    return git("write-tree")


@contextmanager
def _nested_repositories_opened(git: Git) -> Iterator[None]:
    """git saves a repository that the agent made as a pointer, or refuses it. Show its files."""
    moved: list[tuple[Path, Path]] = []
    try:
        while nested := [
            name
            for name in git.names("ls-files", "--others", "--exclude-standard")
            if name.endswith("/")
        ]:
            for name in nested:
                dot_git = git.folder / name / ".git"
                # Inside a folder named .git, which git passes over, and on the same disk.
                hiding = dot_git.with_name(".git-hidden")
                dot_git.rename(hiding)
                dot_git.mkdir()
                moved.append((dot_git, hiding.rename(dot_git / "hidden")))
        yield
    finally:
        for dot_git, hidden in moved:
            hiding = hidden.rename(dot_git.with_name(".git-hidden"))
            dot_git.rmdir()
            hiding.rename(dot_git)


def _commits_any(git: Git, commits: str, files: tuple[str, ...]) -> bool:
    touched = git.names("log", "--format=", "--name-only", "--no-renames", commits)
    return not set(touched).isdisjoint(files)


def _left_behind(worktree: Worktree, head: str, but: tuple[str, ...]) -> list[str]:
    """The tips of the commits that were made in the worktree and that no ref now reaches."""
    git, visited = git_of(worktree.project), {head, *dict(worktree.history())}
    revisions = [*visited, *(f"^{commit}" for commit in but)]
    query = ("rev-list", "--ignore-missing", "--stdin", "--not", "--glob=refs/*")
    unreached = visited.intersection(git(*query, stdin="\n".join(revisions) + "\n").split())
    return git("merge-base", "--independent", *sorted(unreached)).split() if unreached else []
