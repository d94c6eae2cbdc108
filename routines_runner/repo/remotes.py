"""Fetch from and push to remotes."""

from routines_runner.models.project import Project
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import NETWORK_SECONDS, git_of, repository_lock

PUSH = ("push", "-q", "--no-follow-tags", "--recurse-submodules=no")
_QUIETLY = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")


def split_remote(project: Project, name: str) -> tuple[str | None, str]:
    """`origin/main` as its remote and branch; a local name has no remote."""
    for remote in git_of(project)("remote").split() if "/" in name else ():
        if name.startswith(f"{remote}/"):
            return remote, name.removeprefix(f"{remote}/")
    return None, name


def remote_of(project: Project, branch: str) -> str:
    tracked = git_of(project).ask("config", f"branch.{branch}.remote")
    return tracked if tracked and tracked != "." else "origin"


def remote_for(project: Project, base: str) -> str:
    """The remote that a base is on, or that it tracks."""
    remote, branch = split_remote(project, base)
    return remote or remote_of(project, branch)


def fetch_refs(project: Project, remote: str, *specs: str, seconds: int = NETWORK_SECONDS) -> None:
    with repository_lock(project):
        git_of(project)("fetch", *_QUIETLY, "--", remote, *specs, seconds=seconds)


def fetch(project: Project, remote: str, branch: str) -> None:
    fetch_refs(project, remote, f"+{HEADS}{branch}:refs/remotes/{remote}/{branch}")


def fetch_tip(project: Project, remote: str, branch: str) -> str | None:
    """Where the branch is on the remote now, or None if it is not there."""
    if not git_of(project)("ls-remote", "--", remote, HEADS + branch, seconds=NETWORK_SECONDS):
        return None
    fetch(project, remote, branch)
    return last_known_tip(project, remote, branch)


def last_known_tip(project: Project, remote: str, branch: str) -> str | None:
    return git_of(project).resolve(f"refs/remotes/{remote}/{branch}")


def push(project: Project, remote: str, branch: str, *, old: str | None, new: str | None) -> None:
    """Set or delete a branch on the remote, with a lease on `old`."""
    lease = f"--force-with-lease={HEADS}{branch}:{old or ''}"
    git_of(project)(
        *PUSH, lease, "--", remote, f"{new or ''}:{HEADS}{branch}", seconds=NETWORK_SECONDS
    )
