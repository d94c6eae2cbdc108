"""Find the default branch. What is checked out is never evidence for it."""

import os
from contextlib import suppress

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import branches, remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import GitError, git_dir, git_of
from routines_runner.repo.names import PROPOSALS
from routines_runner.system.files import write_atomically

_RECORD = "routines/default-branch"  # in the git directory
_REMOTES = "refs/remotes/"
_ASKING_SECONDS = 15
_HOW_TO_NAME_IT = "name it with `git config routines.defaultBranch NAME`"


class UnknownDefaultError(GitError):
    pass


class DefaultBranch(Struct, frozen=True):
    local: str | None
    upstream: str | None  # such as `origin/main`

    @property
    def name(self) -> str:
        return self.local or self.upstream or ""


def default_branch(project: Project) -> DefaultBranch | None:
    """Work it out without the network, and record it. None in a repository with no branch."""
    git, refs = git_of(project), _branches(project)
    if not refs:
        return None
    chosen = git.ask("config", "--local", "routines.defaultBranch")
    remote, name = (None, chosen) if chosen else _named_by_a_remote(project, refs)
    name = name or _recorded(project) or _by_convention(project, refs)
    if name is None:
        raise UnknownDefaultError(f"the default branch cannot be worked out; {_HOW_TO_NAME_IT}")
    local = name if HEADS + name in refs else branches.new_name(project, name)
    remote = remote or remotes.remote_of(project, local or name)
    on_remote = f"{_REMOTES}{remote}/{name}" in refs
    if not (local or on_remote):
        raise UnknownDefaultError(f"the default branch, {name}, is gone; {_HOW_TO_NAME_IT}")
    name = name if on_remote else local or name
    if project.token and name != _recorded(project):
        with suppress(OSError):
            write_atomically(git_dir(project) / _RECORD, os.fsencode(name))
    return DefaultBranch(local, f"{remote}/{name}" if remote in remotes.names(project) else None)


def is_named_by_a_remote(project: Project) -> bool:
    return _named_by_a_remote(project, _branches(project))[1] is not None


def ask_the_remote(project: Project) -> None:
    """Point `<remote>/HEAD` at the remote's default, if it names no branch that is still there."""
    if not (names := remotes.names(project)):
        return
    git, refs = git_of(project), _branches(project)
    remote, known = _named_by_a_remote(project, refs)
    remote = remote or remotes.remote_of(project, _recorded(project) or "main")
    if remote not in names:
        return
    with suppress(GitError):  # offline, what is known will do
        wanted = ("HEAD", *([HEADS + known] if known else []))
        listed = git("ls-remote", "--symref", "--", remote, *wanted, seconds=_ASKING_SECONDS)
        theirs = {
            ref: to for to, _, ref in (line.partition("\t") for line in listed.splitlines()[::-1])
        }
        name = theirs.get("HEAD", "").partition(f"ref: {HEADS}")[2]
        if name and not (known and HEADS + known in theirs):
            remotes.fetch(project, remote, name)
            git("symbolic-ref", f"{_REMOTES}{remote}/HEAD", f"{_REMOTES}{remote}/{name}")


def _branches(project: Project) -> dict[str, str]:
    """Return each local and remote branch but the proposals, with the target of a symbolic one."""
    listed = git_of(project)("for-each-ref", "--format=%(refname) %(symref)", HEADS, _REMOTES)
    refs = (line.partition(" ") for line in listed.splitlines())
    return {ref: to for ref, _, to in refs if not _short(ref).startswith(PROPOSALS)}


def _short(ref: str) -> str:
    return ref.split("/", 3 if ref.startswith(_REMOTES) else 2)[-1]


def _named_by_a_remote(project: Project, refs: dict[str, str]) -> tuple[str | None, str | None]:
    """Return a remote and its default. `origin` decides; other remotes have to agree."""
    named = {
        remote: target.removeprefix(f"{_REMOTES}{remote}/")
        for remote in (remotes.names(project) if any(refs.values()) else ())
        if (target := refs.get(f"{_REMOTES}{remote}/HEAD"))
    }
    if "origin" in named:
        return "origin", named["origin"]
    return min(named.items()) if len(set(named.values())) == 1 else (None, None)


def _recorded(project: Project) -> str | None:
    file = git_dir(project) / _RECORD
    return os.fsdecode(file.read_bytes()) if file.exists() else None


def _by_convention(project: Project, refs: dict[str, str]) -> str | None:
    names = {_short(ref) for ref, target in refs.items() if not target}
    usual = ("main", "master", git_of(project).ask("config", "init.defaultBranch") or "main")
    if found := next((name for name in usual if name in names), None):
        return found
    # `clone --branch X --depth 1` leaves only the branch that is checked out.
    fetched = git_of(project).ask("config", "--get-regexp", r"^remote\..*\.fetch$")
    sees_all = fetched is None or "*" in fetched
    return names.pop() if len(names) == 1 and sees_all else None
