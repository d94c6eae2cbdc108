"""Fetch from and push to remotes."""

import re
from collections.abc import Mapping

from routines_runner.models.project import Project
from routines_runner.repo.branches import HEADS
from routines_runner.repo.config import Config
from routines_runner.repo.git import NETWORK_SECONDS, Git, GitError, git_of, repository_lock
from routines_runner.system.text import one_line

FETCH = (
    *("fetch", "-q", "--no-tags", "--no-prune", "--no-recurse-submodules"),
    *("--no-write-fetch-head", "--refmap="),
)
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
_LIST = ("ls-remote", "--heads", "--")  # or the remote also sends the refs of every pull request
_UPLOAD_SECONDS = 600


class RefusedError(GitError):
    """The remote's own rules turned the push down, and would do so again."""


def names(project: Project) -> list[str]:
    return Config(git_of(project)).subsections("remote")


def split_remote(project: Project, name: str) -> tuple[str | None, str]:
    """Return `origin/main` as its remote and branch. A local name has no remote."""
    remote = _named_in(name, names(project)) if "/" in name else None
    if remote is None:
        return None, name
    return remote, name.removeprefix(f"{remote}/")


def local_name(project: Project, base: str) -> str:
    """Return `main` for `origin/main`, and a local name as it is."""
    return split_remote(project, base)[1]


def remote_for(project: Project, base: str) -> str:
    """Return the remote that a base is on, or that it tracks."""
    config = Config(git_of(project))
    return _named_in(base, config.subsections("remote")) or tracked_by(base, config)


def remote_of(project: Project, branch: str) -> str:
    return tracked_by(branch, Config(git_of(project)))


def tracked_by(branch: str, config: Config) -> str:
    """Return the remote that a local branch tracks, else the only one, else `origin`."""
    tracked = config.get(f"branch.{branch}.remote")
    if tracked and tracked != ".":
        return tracked
    known = config.subsections("remote")
    return known[0] if len(known) == 1 else "origin"


def _named_in(base: str, remotes: list[str]) -> str | None:
    return next((remote for remote in remotes if base.startswith(f"{remote}/")), None)


def fetch_refs(project: Project, remote: str, *specs: str, seconds: int = NETWORK_SECONDS) -> None:
    with repository_lock(project):
        git_of(project)(*FETCH, "--", remote, *specs, seconds=seconds)


def fetch(project: Project, remote: str, branch: str, seconds: int = NETWORK_SECONDS) -> None:
    spec = f"+{HEADS}{branch}:refs/remotes/{remote}/{branch}"
    fetch_refs(project, remote, spec, seconds=seconds)


def catch_up(project: Project, remote: str, base: str, seconds: int) -> None:
    """Ask the remote about a base, and fetch that if it is the remote's branch and has moved.

    Asking takes no lock, so a silent remote keeps nobody else waiting.
    """
    branch = base.removeprefix(f"{remote}/")
    listed = git_of(project)(*_LIST, remote, HEADS + branch, seconds=seconds)
    if branch == base or not listed:
        return
    if listed.split()[0] != last_known_tip(project, remote, branch):
        fetch(project, remote, branch, seconds)


def fetch_base(project: Project, base: str) -> None:
    """Bring a base up to date, if it is a remote's branch."""
    remote, branch = split_remote(project, base)
    if remote:
        fetch(project, remote, branch)


def fetch_tip(project: Project, remote: str, branch: str) -> str | None:
    """Return where the branch is on the remote now, or None if it is not there."""
    if not git_of(project)(*_LIST, remote, HEADS + branch, seconds=NETWORK_SECONDS):
        return None
    fetch(project, remote, branch)
    return last_known_tip(project, remote, branch)


def last_known_tip(project: Project, remote: str, branch: str) -> str | None:
    return git_of(project).resolve(f"refs/remotes/{remote}/{branch}")


def push(project: Project, remote: str, branch: str, *, old: str | None, new: str | None) -> None:
    """Set or delete a branch on the remote, with a lease on `old`."""
    push_refs(project, remote, {HEADS + branch: new}, {HEADS + branch: old})


def push_refs(
    project: Project,
    remote: str,
    new: Mapping[str, str | None],
    old: Mapping[str, str | None] | None = None,
    seconds: int = NETWORK_SECONDS,
) -> None:
    """Set or delete refs on the remote. With `old`, only if they are still there."""
    git = git_of(project)
    for commit in filter(None, new.values()):
        _upload_large_files(git, remote, commit)
    send(git, remote, new, old, seconds)


def send(
    git: Git,
    remote: str,
    new: Mapping[str, str | None],
    old: Mapping[str, str | None] | None,
    seconds: int = NETWORK_SECONDS,
) -> None:
    """Push without uploading large files, as for commits that hold none of the project's."""
    leases = [f"--force-with-lease={ref}:{commit or ''}" for ref, commit in (old or {}).items()]
    specs = (f"{commit or ''}:{ref}" for ref, commit in new.items())
    done = git.run(*_PUSH, *(leases or ["--force"]), "--", remote, *specs, seconds=seconds)
    if done.returncode != 0:
        said = (done.stdout + done.stderr).decode(errors="replace")
        reasons = re.findall(r"^(?:remote: (?:error: )?|!\t\S+\t)(.+)", said, re.MULTILINE)
        complaint = one_line("; ".join(map(str.strip, reasons)) or said).rstrip(".")
        kind = RefusedError if "[remote rejected]" in said else GitError
        raise kind(f"git push failed: {complaint}")


def _upload_large_files(git: Git, remote: str, commit: str) -> None:
    """Do what the pre-push hook of Git LFS would, since the runner's git runs no hook."""
    uses_lfs = ("grep", "-q", "-F", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
    if git.ask("config", "filter.lfs.clean") and git.ask(*uses_lfs) is not None:
        git("lfs", "push", "--", remote, commit, seconds=_UPLOAD_SECONDS)
