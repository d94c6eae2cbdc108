"""Send commits between a coordinator and a worker, through the project's remote."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import partial

from routines_runner.models.project import Project
from routines_runner.repo.git import git_of, repository_lock
from routines_runner.repo.names import RUN_REFS
from routines_runner.repo.remotes import fetch_refs, push_refs
from routines_runner.system import paths

_SECONDS = 600  # a first fetch is a whole clone
_fetch = partial(fetch_refs, seconds=_SECONDS)


def public_url(project: Project, remote: str) -> str | None:
    """Return the remote's address, without the password or token that it may hold."""
    url = git_of(project).ask("config", f"remote.{remote}.url")
    if not url:
        return None
    if ":" not in url:
        return str((project.top / url).resolve())
    return _without_login(url)


def same_remote(one: str, other: str) -> bool:
    plain = [_without_login(url).rstrip("/").removesuffix(".git") for url in (one, other)]
    return plain[0] == plain[1]


def remote_has(project: Project, remote: str, commit: str) -> bool:
    """Whether one of its branches holds the commit. It is asked only if that is not known."""
    unknown = ("rev-list", "-1", commit, "--not", f"--remotes={remote}")
    if git_of(project)(*unknown):
        _fetch(project, remote, f"+refs/heads/*:refs/remotes/{remote}/*")
        return not git_of(project)(*unknown)
    return True


def upload(project: Project, remote: str, refs: Mapping[str, str]) -> None:
    """Put commits on the remote, under these refs."""
    if refs:
        push_refs(project, remote, refs, seconds=_SECONDS)


def download(project: Project, remote: str, run_id: str) -> dict[str, str]:
    """Fetch a run's refs, and return those that the remote has."""
    folder = f"{RUN_REFS}/{run_id}"
    listed = git_of(project)("ls-remote", "--", remote, f"{folder}/*", seconds=_SECONDS)
    refs = {ref: commit for commit, ref in map(str.split, listed.splitlines())}
    if refs:
        _fetch(project, remote, *(f"+{ref}:{ref}" for ref in refs))
    return refs


def withdraw(project: Project, remote: str, refs: Mapping[str, str]) -> None:
    """Delete refs from the remote, if they are still at these commits."""
    if refs:
        push_refs(project, remote, dict.fromkeys(refs), refs, _SECONDS)


def local_refs(project: Project, run_id: str) -> dict[str, str]:
    """Return a run's refs, with their commits."""
    fields = "--format=%(refname) %(objectname)"
    listed = git_of(project)("for-each-ref", fields, f"{RUN_REFS}/{run_id}")
    return dict(map(str.split, listed.splitlines()))


def drop_refs(project: Project, refs: Iterable[str]) -> None:
    deletions = "".join(f"delete {ref}\n" for ref in refs)
    git_of(project)("update-ref", "--stdin", stdin=deletions)


def cached_clone(url: str, prefix: str) -> Project:
    """Return where a worker keeps its copy of a remote. It has no files checked out."""
    folder = paths.state_folder("clones").resolve() / hashlib.sha256(url.encode()).hexdigest()[:16]
    return Project(str(folder / prefix), git_dir=str(folder / ".git"), prefix=prefix)


def update_clone(clone: Project, url: str, run_id: str, base_commit: str) -> None:
    """Make the worker's copy if there is none, and fetch the branches and the run's refs."""
    (clone.top / ".git").mkdir(parents=True, exist_ok=True)
    with repository_lock(clone):
        git = git_of(clone)
        if not (clone.top / ".git/routines/ready").exists():
            git("init", "-q", f"--object-format={'sha1' if len(base_commit) == 40 else 'sha256'}")
            git("config", "remote.origin.url", url)
            git("config", "remote.origin.prune", "true")  # or a deleted `a` blocks a new `a/b`
            (clone.top / ".git/routines/ready").touch()
    own = f"{RUN_REFS}/{run_id}/*"
    _fetch(clone, "origin", "+refs/heads/*:refs/remotes/origin/*", f"+{own}:{own}")


def _without_login(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)
