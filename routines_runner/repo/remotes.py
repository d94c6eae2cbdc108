"""Fetching and pushing."""

from routines_runner.models.project import Project
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import NETWORK_SECONDS, git_of, repository_lock

_QUIETLY = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


def split_remote(project: Project, name: str) -> tuple[str | None, str]:
    """`origin/main` as its remote and branch; a local name has no remote."""
    for remote in git_of(project)("remote").split() if "/" in name else ():
        if name.startswith(f"{remote}/"):
            return remote, name.removeprefix(f"{remote}/")
    return None, name


def remote_of(project: Project, branch: str) -> str:
    tracked = git_of(project).ask("config", f"branch.{branch}.remote")
    return tracked if tracked and tracked != "." else "origin"


def fetch(project: Project, remote: str, branch: str) -> None:
    refspec = f"+{HEADS}{branch}:refs/remotes/{remote}/{branch}"
    with repository_lock(project):
        git_of(project)("fetch", *_QUIETLY, "--", remote, refspec, seconds=NETWORK_SECONDS)


def fetch_tip(project: Project, remote: str, branch: str) -> str | None:
    """Where the branch is on the remote now, or None if it is not there."""
    git = git_of(project)
    if not git("ls-remote", "--", remote, HEADS + branch, seconds=NETWORK_SECONDS):
        return None
    fetch(project, remote, branch)
    return git.resolve(f"refs/remotes/{remote}/{branch}")


def push(project: Project, remote: str, branch: str, *, old: str | None, new: str | None) -> None:
    """Set or delete a branch on the remote, with a lease on `old`."""
    git_of(project)(
        "push",
        *("-q", "--no-follow-tags", "--recurse-submodules=no"),
        f"--force-with-lease={HEADS}{branch}:{old or ''}",
        *("--", remote, f"{new or ''}:{HEADS}{branch}"),
        seconds=NETWORK_SECONDS,
    )
