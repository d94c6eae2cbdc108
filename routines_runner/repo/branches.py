"""Find a branch's tip and checkout, and move it safely."""

from contextlib import suppress
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo.git import GitError, git_dir, git_of, repository_lock

HEADS = "refs/heads/"


def current_branch(project: Project) -> str | None:
    ref = git_of(project).ask("symbolic-ref", "-q", "HEAD")
    return ref and ref.removeprefix(HEADS)


def default_branch(project: Project) -> str | None:
    """The local branch that `origin/HEAD` names, else `main`, `master` or the current one."""
    git = git_of(project)
    remote_head = git.ask("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
    for name in (remote_head.removeprefix("refs/remotes/origin/"), "main", "master"):
        if name and tip(project, name):
            return name
    return current_branch(project)


def is_plainly_on_default(project: Project) -> bool:
    """The usual case, read from git's files to save three processes. False leaves it open."""
    folder = git_dir(project)
    with suppress(OSError):
        if (project.root / ".git").is_dir():
            origin = folder / "refs/remotes/origin/HEAD"
            named = origin.read_bytes() if origin.exists() else b"main\n"
            branch = named.removeprefix(b"ref: refs/remotes/origin/")
            return (folder / "HEAD").read_bytes() == b"ref: refs/heads/" + branch
    return False


def tip(project: Project, branch: str) -> str | None:
    return git_of(project).resolve(HEADS + branch)


def resolve_base(project: Project, base: str) -> str | None:
    """A branch comes before a tag of the same name, which is not git's own order."""
    return tip(project, base) or git_of(project).resolve(base)


def checkout_of(project: Project, branch: str) -> Path | None:
    """The folder in which the branch is checked out."""
    with repository_lock(project):
        fields = git_of(project)("worktree", "list", "--porcelain", "-z").split("\0")
    folder = None
    for field in fields:
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch {HEADS}{branch}":
            return folder
    return None


def move(project: Project, branch: str, *, old: str | None, new: str | None) -> None:
    """Create, move or delete a branch, if it is still at `old` and nobody is working on it."""
    if folder := checkout_of(project, branch):
        raise GitError(f"{branch} is checked out in {folder}; switch to another branch there")
    if _is_being_rebased(project, branch):
        raise GitError(f"{branch} is being rebased; finish or abort that first")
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
