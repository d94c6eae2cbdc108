"""Find the default branch. What is checked out is never evidence for it."""

import os
from contextlib import suppress

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import branches, remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.config import Config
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


def default_branch(project: Project, *, may_ask: bool = False) -> DefaultBranch | None:
    """Work it out and record it. Return None in a repository with no branch.

    Only `may_ask` uses the network, and only if no remote has named its default yet.
    """
    evidence = _Evidence(project)
    if may_ask and evidence.remotes and not evidence.named_by_a_remote:
        evidence.ask_the_remote()
        evidence = _Evidence(project)
    return evidence.default_branch()


def ask_the_remote(project: Project) -> None:
    """Point `<remote>/HEAD` at the remote's default, if it names no branch that is still there."""
    _Evidence(project).ask_the_remote()


class _Named(Struct, frozen=True):
    remote: str
    branch: str


class _Evidence:
    """A repository's branches and config, read once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = git_of(project)
        self._config = Config(self._git)
        self._refs = self._read_branches()
        self.remotes = self._config.subsections("remote")
        self.named_by_a_remote = self._named_by_a_remote()

    def default_branch(self) -> DefaultBranch | None:
        if not self._refs:
            return None
        remote = None
        name = self._config.get("routines.defaultbranch", ["local"])
        if not name and self.named_by_a_remote:
            remote = self.named_by_a_remote.remote
            name = self.named_by_a_remote.branch
        name = name or self._recorded() or self._by_convention()
        if name is None:
            raise UnknownDefaultError(f"the default branch cannot be worked out; {_HOW_TO_NAME_IT}")
        local = name if HEADS + name in self._refs else branches.new_name(self._project, name)
        remote = remote or remotes.tracked_by(local or name, self._config)
        if f"{_REMOTES}{remote}/{name}" not in self._refs:
            if local is None:
                raise UnknownDefaultError(f"the default branch, {name}, is gone; {_HOW_TO_NAME_IT}")
            name = local
        self._record(name)
        return DefaultBranch(local, f"{remote}/{name}" if remote in self.remotes else None)

    def ask_the_remote(self) -> None:
        wanted = ["HEAD"]
        if named := self.named_by_a_remote:
            remote = named.remote
            wanted.append(HEADS + named.branch)
        else:
            remote = remotes.tracked_by(self._recorded() or "main", self._config)
        if remote not in self.remotes:
            return
        with suppress(GitError):  # offline, what is known will do
            theirs = self._list_on(remote, wanted)
            if named and HEADS + named.branch in theirs:
                return
            if name := theirs.get("HEAD", "").partition(f"ref: {HEADS}")[2]:
                remotes.fetch(self._project, remote, name)
                self._git("symbolic-ref", f"{_REMOTES}{remote}/HEAD", f"{_REMOTES}{remote}/{name}")

    def _list_on(self, remote: str, refs: list[str]) -> dict[str, str]:
        """Return the target of each of those refs that the remote has."""
        listed = self._git("ls-remote", "--symref", "--", remote, *refs, seconds=_ASKING_SECONDS)
        targets: dict[str, str] = {}
        for line in listed.splitlines():
            target, _, ref = line.partition("\t")
            targets.setdefault(ref, target)  # a symbolic one comes again, with its commit
        return targets

    def _read_branches(self) -> dict[str, str]:
        """Return each local and remote branch but the proposals, with a symbolic one's target."""
        listed = self._git("for-each-ref", "--format=%(refname) %(symref)", HEADS, _REMOTES)
        refs = (line.partition(" ") for line in listed.splitlines())
        return {ref: target for ref, _, target in refs if not _short(ref).startswith(PROPOSALS)}

    def _named_by_a_remote(self) -> _Named | None:
        """Return a remote's default. `origin` decides; other remotes have to agree."""
        named = {}
        for remote in self.remotes:
            if target := self._refs.get(f"{_REMOTES}{remote}/HEAD"):
                named[remote] = target.removeprefix(f"{_REMOTES}{remote}/")
        if "origin" in named:
            return _Named("origin", named["origin"])
        if len(set(named.values())) == 1:
            return _Named(*min(named.items()))
        return None

    def _by_convention(self) -> str | None:
        names = {_short(ref) for ref, target in self._refs.items() if not target}
        for usual in ("main", "master", self._config.get("init.defaultbranch")):
            if usual in names:
                return usual
        if len(names) == 1 and self._sees_every_branch():
            return names.pop()
        return None

    def _sees_every_branch(self) -> bool:
        """`clone --branch X --depth 1` leaves only the branch that is checked out."""
        keys = {f"remote.{remote}.fetch" for remote in self.remotes}
        fetched = [value for key, value in self._config.settings() if key in keys]
        return not fetched or any("*" in refspec for refspec in fetched)

    def _recorded(self) -> str | None:
        file = git_dir(self._project) / _RECORD
        return os.fsdecode(file.read_bytes()) if file.exists() else None

    def _record(self, name: str) -> None:
        if self._project.token and name != self._recorded():
            with suppress(OSError):
                write_atomically(git_dir(self._project) / _RECORD, os.fsencode(name))


def _short(ref: str) -> str:
    """Return `main` for `refs/heads/main`, and for `refs/remotes/origin/main`."""
    return ref.split("/", 3 if ref.startswith(_REMOTES) else 2)[-1]
