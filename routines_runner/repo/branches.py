"""Find a branch's tip and checkout, and move it safely."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo.git import GitError, git_dir, git_of, repository_lock

HEADS = "refs/heads/"
_FORMER_TIPS = 500


def current_branch(project: Project) -> str | None:
    ref = git_of(project).ask("symbolic-ref", "-q", "HEAD")
    return ref.removeprefix(HEADS) if ref else None


def tip(project: Project, branch: str) -> str | None:
    return git_of(project).resolve(HEADS + branch)


def head_commit(project: Project) -> str | None:
    """Return the commit that is checked out, if any is."""
    with suppress(GitError):  # a command without a worktree needs neither git nor a repository
        return git_of(project).resolve("HEAD")
    return None


def resolve_base(project: Project, base: str) -> str | None:
    """Return the base's commit, or None if it has none."""
    return first_reading(base, git_of(project).resolve_all(*readings_of(base)))


def readings_of(base: str) -> tuple[str, ...]:
    """Return what a base's name may mean. A branch comes before a tag, which is not git's order."""
    if "@{" in base:  # such as `main@{upstream}`, which git refuses after `refs/heads/`
        return (base,)
    return HEADS + base, base


def first_reading(base: str, commits: Mapping[str, str]) -> str | None:
    """Return the base's commit, from among those of its readings."""
    return next((commits[reading] for reading in readings_of(base) if reading in commits), None)


def new_name(project: Project, gone: str) -> str | None:
    """Return what a local branch that no longer exists was renamed to. Its reflog moves with it."""
    renaming = f"Branch: renamed {HEADS}{gone} to "
    walk = ("--walk-reflogs", "--fixed-strings", f"--grep-reflog={renaming}", "--branches")
    # Only `git log` can name the reflog that an entry is in.
    found = git_of(project).ask("log", "--no-show-signature", "--format=%gD", *walk, "--") or ""
    names = {entry.removeprefix(HEADS).rpartition("@{")[0] for entry in found.splitlines()}
    return names.pop() if len(names) == 1 else None


def former_tips(project: Project, ref: str) -> list[str]:
    """Return the commits that a ref has lately been at, by its reflog."""
    walk = ("--walk-reflogs", f"--max-count={_FORMER_TIPS}", "--end-of-options", ref, "--")
    return (git_of(project).ask("rev-list", *walk) or "").split()


def checkout_of(project: Project, branch: str) -> Path | None:
    """Return the folder in which the branch is checked out."""
    with repository_lock(project):
        fields = git_of(project)("worktree", "list", "--porcelain", "-z").split("\0")
    folder = None
    for field in fields:
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch {HEADS}{branch}":
            return folder
    return None


def require_idle(project: Project, branch: str) -> None:
    """Raise if somebody is working on the branch."""
    if folder := checkout_of(project, branch):
        raise GitError(f"{branch} is checked out in {folder}; switch to another branch there")
    if _is_being_rebased(project, branch):
        raise GitError(f"{branch} is being rebased; finish or abort that first")


def move(project: Project, branch: str, *, old: str | None, new: str | None) -> None:
    """Create, move or delete a branch, if it is still at `old` and nobody is working on it."""
    require_idle(project, branch)
    change = (HEADS + branch, new) if new else ("-d", HEADS + branch)
    try:
        git_of(project)("update-ref", "--no-deref", "-m", "routines", *change, old or "")
    except GitError:
        if branch.startswith("routines/") and tip(project, "routines"):
            raise GitError(
                f"a branch named `routines` keeps git from making {branch}; rename it"
            ) from None
        raise


def _is_being_rebased(project: Project, branch: str) -> bool:
    common = git_dir(project)
    heads = (*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name"))
    return any(head.read_text().strip() == HEADS + branch for head in heads)
