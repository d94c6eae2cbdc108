"""Saving all that is in a worktree, whatever the agent did to its git state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from routines_runner.models.work import Work
from routines_runner.repo.git import Git, git_of
from routines_runner.repo.worktree import Worktree

_SUBMODULE_MODE = "160000"


def save(worktree: Worktree, work: Work, ref: str, message: str) -> str | None:
    """Commit what is uncommitted and keep it at `ref`. None if the run has changed nothing."""
    git = git_of(worktree.project)
    admin = Git(worktree.admin, {"GIT_DIR": str(worktree.admin)})  # works without the folder too
    head = admin.resolve("HEAD") or work.handed_over
    tree = _write_tree(worktree, head, work) if worktree.folder.is_dir() else git.tree(head)
    if work.copied and _commits_any(git, f"{work.handed_over}..{head}", work.copied):
        head = work.handed_over  # the agent's commits hold a copied file, so they are squashed
        worktree.forget_history()
    if tree != git.tree(head):
        head = git.commit(tree, [head], message)
    # Only looking at an older commit is no change either.
    changed = tree != git.tree(work.handed_over) and not git.is_ancestor(head, work.handed_over)
    if changed:
        git("update-ref", ref, head)
    for number, commit in enumerate(_left_behind(worktree, head), start=1):
        git("update-ref", f"{ref}-left-{number}", commit)
    return head if changed else None


def changed_submodules(worktree: Worktree, work: Work, commit: str | None) -> list[str]:
    """Submodules with work in them. A commit holds only a pointer to it, so it is not saved."""
    git, changed = git_of(worktree.project), []
    for entry in git.names("ls-tree", "-r", commit or work.handed_over):
        details, _, path = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (worktree.folder / path / ".git").exists():
            inner = Git(worktree.folder / path)
            unpushed = inner.ask("rev-list", "-1", "HEAD", "--not", "--remotes")
            moved = inner.resolve("HEAD") != git.ask("rev-parse", f"{work.handed_over}:{path}")
            if (moved and unpushed) or inner.ask("status", "--porcelain") != "":
                changed.append(path)
    return changed


def _write_tree(worktree: Worktree, head: str, work: Work) -> str:
    # A private index, since the agent may have left its own locked or broken.
    index = worktree.admin / "routines-index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    git = Git(worktree.folder, {**worktree.git.env, "GIT_INDEX_FILE": str(index)})
    git("read-tree", head)
    with _nested_repositories_opened(git):
        git("-c", "core.safecrlf=false", "add", "--all", "--sparse")
    if work.copied:
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(work.copied))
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


def _left_behind(worktree: Worktree, head: str) -> list[str]:
    """The tips of the commits that were made in the worktree and that no ref now reaches."""
    git, reflog = git_of(worktree.project), worktree.admin / "logs/HEAD"
    lines = reflog.read_bytes().splitlines() if reflog.exists() else []
    visited = {head, *(line.split()[1].decode() for line in lines)}
    query = ("rev-list", "--ignore-missing", "--stdin", "--not", "--glob=refs/*")
    unreached = visited.intersection(git(*query, stdin="\n".join(visited) + "\n").split())
    return git("merge-base", "--independent", *sorted(unreached)).split() if unreached else []
