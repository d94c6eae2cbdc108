"""Read the record from its ref on the remote, and replace it only if nobody else has."""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import ROUTINES_FOLDER, Project
from routines_runner.repo import remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.commits import as_author_too, git_as_user
from routines_runner.repo.git import Git, GitError, git_of
from routines_runner.repo.names import TEAM_REFS, team_ref
from routines_runner.team import listing, record
from routines_runner.team.listing import Tips
from routines_runner.team.record import EMPTY, NewerRecordError, Record, RecordError

_FILE = "record.json"
_TWIN = "routine-team"
_HOW_TO_REACH_IT = ("url", "pushurl", "receivepack", "proxy", "proxyauthmethod", "vcs")
_SETTING = f"{ROUTINES_FOLDER}/team-refs"
HOW_TO_ALLOW_IT = (
    "let members force pushes of unsigned commits below routine-team/, or if the remote takes "
    f"only branches, push a file {_SETTING} that says refs/heads/routine-team/"
)
# Every member forces pushes there, so no pushed file may aim that at people's own branches.
_PREFIX = re.compile(r"refs/(?:[\w-]+/)*routine-team/")


class _SettingError(RecordError):
    pass


class Copy(Struct, frozen=True):
    commit: str | None = None  # None if the remote has no record
    record: Record = EMPTY


class Remote:
    def __init__(self, project: Project, routine: str, upstream: str) -> None:
        self._project = project
        self._git = git_of(project)
        self._routine = routine
        name, self._branch = remotes.split_remote(project, upstream)
        if name is None:
            raise GitError(f"the remote of {upstream} is gone; add it, or enable the routine again")
        self.name = name
        self.branch_tip = ""  # of the default branch, as `read` last found it

    @cached_property
    def ref(self) -> str:
        """Where the record is. The default branch can say so, since all members must agree."""
        path = f"refs/remotes/{self.name}/{self._branch}:{self._project.prefix}{_SETTING}"
        written = (self._git.ask("cat-file", "blob", path) or TEAM_REFS).lstrip("\ufeff").strip()
        prefix = f"{written.rstrip('/')}/"
        if not _PREFIX.fullmatch(prefix):
            raise _SettingError(f"{_SETTING} must hold one line such as refs/heads/routine-team/")
        return team_ref(self._project, self._routine, prefix)

    def read(self, known: Copy, polled: Tips | None = None) -> Copy:
        """Fetch the default branch too. When nothing has changed, this is one request.

        It is none if `polled` has just shown that.
        """
        try:
            ref = self.ref
        except _SettingError:
            remotes.fetch(self._project, self.name, self._branch)  # which may have mended it
            ref = self.ref
        branch = HEADS + self._branch
        if polled and branch in polled and known.commit and polled.get(ref) == known.commit:
            self._catch_up(polled[branch])
            return known if self.ref == ref else self.read(known)
        with listing.fetched(self._project, self.name, branch, [ref]) as (git, tips):
            if branch not in tips:
                gone = f"{self.name} no longer has {self._branch}"
                raise GitError(f"{gone}; enable the routine again")
            self._catch_up(tips[branch])
            if self.ref == ref:
                return self._copy_at(git, tips.get(ref), known)
        return self.read(known)

    def swap(self, old: Copy, new: Record) -> Copy:
        """Replace the record on the remote.

        Raises if the ref has moved, and also if the reply is lost though the push succeeded.
        """
        new = record.as_it_leaves(new, old.record)
        # In a passing store, so that no record is left in the clone.
        with tempfile.TemporaryDirectory(prefix="routines-team-") as folder:
            Path(folder, "pack").mkdir()
            as_member = as_author_too(git_as_user(self._project))  # a forge may check who it is
            git = listing.with_objects_in(as_member, self._project, folder)
            blob = git("hash-object", "-w", "--stdin", stdin=record.encode(new))
            tree = git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n")
            # No parent, so that the remote can drop the past. Unique, since git tells all who
            # push the very commit that is there already that they have succeeded.
            message = f"The team's record ({os.urandom(8).hex()}) [skip ci]\n"
            commit = git.commit(tree, [], message)
            remotes.send(self._with_twin(git), _TWIN, {self.ref: commit}, {self.ref: old.commit})
        return Copy(commit, new)

    def _catch_up(self, tip: str) -> None:
        self.branch_tip = tip
        if tip != remotes.last_known_tip(self._project, self.name, self._branch):
            remotes.fetch(self._project, self.name, self._branch)
            del self.ref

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

    def _copy_at(self, git: Git, commit: str | None, known: Copy) -> Copy:
        if commit is None:
            # It is gone, as after a `git push --mirror`. What has been claimed stays claimed.
            return Copy(None, record.claims_of(known.record))
        if commit == known.commit:
            return known
        try:
            return Copy(commit, _opened(git, commit))
        except NewerRecordError:
            raise
        except RecordError as error:
            fix = shlex.join(["git", "push", self.name, "--delete", self.ref])
            raise RecordError(f"{error}; `{fix}` starts it afresh") from None


def poll_together(project: Project, upstream: str, routines: Sequence[str]) -> Tips:
    """Ask with one request where these routines' records are. Raises `GitError`, `RecordError`."""
    each = [Remote(project, routine, upstream) for routine in routines]
    branch = HEADS + remotes.local_name(project, upstream)
    return listing.tips_of(project, each[0].name, branch, [remote.ref for remote in each])


def _opened(git: Git, commit: str) -> Record:
    file = f"{commit}:{_FILE}"
    size = git.ask("cat-file", "-s", file)
    if size is None or git.resolve(f"{commit}^"):
        raise RecordError(f"the team's record is not one commit with a {_FILE}")
    record.check_size(int(size))
    return record.decode(git.run("cat-file", "blob", file).stdout)
