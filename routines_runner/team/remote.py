"""Read the record from its ref on the remote, and replace it only if nobody else has."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import (
    NETWORK_SECONDS,
    Git,
    GitError,
    git_dir,
    git_of,
    repository_lock,
)
from routines_runner.repo.names import team_ref
from routines_runner.system.text import one_line
from routines_runner.team import record
from routines_runner.team.record import EMPTY, NewerRecordError, Record, RecordError

_FILE = "record.json"
_TWIN = "routine-team"
_HOW_TO_REACH_IT = ("url", "pushurl", "receivepack", "proxy", "proxyauthmethod", "vcs")


class Copy(Struct, frozen=True):
    commit: str | None = None  # None if the remote has no record
    record: Record = EMPTY


class Remote:
    def __init__(self, project: Project, routine: str, upstream: str) -> None:
        self._project = project
        self._git = git_of(project)
        self.ref = team_ref(project, routine)
        name, self._branch = remotes.split_remote(project, upstream)
        if name is None:
            raise GitError(f"the remote of {upstream} is gone; add it, or enable the routine again")
        self.name = name
        self.branch_tip = ""  # of the default branch, as `read` last found it

    def read(self, known: Copy) -> Copy:
        """Fetch the default branch too. When nothing has changed, this is one request."""
        branch = HEADS + self._branch
        tips = self._tips(branch, self.ref)
        if branch not in tips:
            raise GitError(f"{self.name} no longer has {self._branch}; enable the routine again")
        if tips[branch] != remotes.last_known_tip(self._project, self.name, self._branch):
            remotes.fetch(self._project, self.name, self._branch)
        self.branch_tip = tips[branch]
        if self.ref not in tips:
            # It is gone, as after a `git push --mirror`. What has been claimed stays claimed.
            return Copy(None, record.claims_of(known.record))
        return known if tips[self.ref] == known.commit else self._fetch(tips[self.ref])

    def swap(self, old: Copy, new: Record) -> Copy:
        """Replace the record on the remote.

        Raises if the ref has moved, and also if the reply is lost though the push succeeded.
        """
        new = record.as_it_leaves(new, old.record)
        with self._apart() as git:
            blob = git("hash-object", "-w", "--stdin", stdin=record.encode(new))
            tree = git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n")
            # No parent, so that the remote can drop the past. Unique, since git tells all who
            # push the very commit that is there already that they have succeeded.
            commit = git.commit(tree, [], f"The team's record ({os.urandom(8).hex()})\n")
            remotes.send(self._with_twin(git), _TWIN, {self.ref: commit}, {self.ref: old.commit})
        return Copy(commit, new)

    def _tips(self, *refs: str) -> dict[str, str]:
        done = self._git.run("ls-remote", "--", self.name, *refs, seconds=NETWORK_SECONDS)
        if done.returncode != 0:  # after the cause, git only gives general advice
            cause = os.fsdecode(done.stderr).partition("fatal: Could not read from remote")[0]
            cause = one_line(cause).removeprefix("fatal: ").rstrip(".")
            raise GitError(f"{self.name} cannot be reached: {cause}")
        lines = os.fsdecode(done.stdout).splitlines()
        return {ref: commit for commit, _, ref in (line.partition("\t") for line in lines)}

    def _with_twin(self, git: Git) -> Git:
        """Return a git that knows the remote under another name, without its refspecs.

        With one such as `refs/*`, a push would make a ref here, to objects that are soon gone.
        """
        for entry in git.names("config", "--get-regexp", r"^remote\."):
            key, _, value = entry.partition("\n")
            section, _, setting = key.rpartition(".")
            if section == f"remote.{self.name}" and setting in _HOW_TO_REACH_IT:
                git = git.with_setting(f"remote.{_TWIN}.{setting}={value}")
        return git

    def _fetch(self, listed: str) -> Copy:
        with self._apart() as git:
            with repository_lock(self._project):
                git(*remotes.FETCH, "--", self.name, self.ref, seconds=NETWORK_SECONDS)
            # The ref may have moved since it was listed, so what came is what counts.
            alone = git.within(git.folder, GIT_ALTERNATE_OBJECT_DIRECTORIES="")
            listing = ("--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
            objects = map(str.split, alone("cat-file", *listing).splitlines())
            commits = [name for kind, name in objects if kind == "commit"]
            try:
                return self._opened(git, commits or [listed])
            except NewerRecordError:
                raise
            except RecordError as error:
                fix = shlex.join(["git", "push", self.name, "--delete", self.ref])
                raise RecordError(f"{error}; `{fix}` starts it afresh") from None

    def _opened(self, git: Git, commits: list[str]) -> Copy:
        file = f"{commits[0]}:{_FILE}" if len(commits) == 1 else ""
        size = git.ask("cat-file", "-s", file)
        if size is None:
            raise RecordError(f"the team's record is not one commit with a {_FILE}")
        record.check_size(int(size))
        return Copy(commits[0], record.decode(git.run("cat-file", "blob", file).stdout))

    @contextmanager
    def _apart(self) -> Iterator[Git]:
        """git with a passing store for new objects, so that no record is left in the clone."""
        with tempfile.TemporaryDirectory(prefix="routines-team-") as folder:
            Path(folder, "pack").mkdir()
            own = str(git_dir(self._project) / "objects").replace("\\", "\\\\").replace('"', '\\"')
            yield self._git.within(
                self._git.folder,
                GIT_OBJECT_DIRECTORY=folder,
                GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{own}"',
            )
