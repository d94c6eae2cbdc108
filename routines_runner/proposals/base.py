"""The branch that a routine's work is based on: its name and its commits."""

from collections.abc import Sequence
from functools import cached_property

from routines_runner.errors import UsageError
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.repo import branches, merging, remotes
from routines_runner.repo.branches import HEADS
from routines_runner.repo.default_branch import default_branch
from routines_runner.repo.git import git_dir, git_of


class Base:
    """A base as it was at one moment. One on a remote, such as `origin/main`, has a local twin."""

    def __init__(
        self, project: Project, name: str, on_remote: str | None, found: dict[str, str]
    ) -> None:
        self.project = project
        self.name = name
        self.local_name = name.removeprefix(f"{on_remote}/") if on_remote else name
        self.tip = branches.first_reading(name, found)
        self.local_tip = branches.first_reading(self.local_name, found)
        self._on_remote = on_remote
        self._ref = HEADS + name if HEADS + name in found else name

    @cached_property
    def remote(self) -> str:
        """The remote that it is on, or that it tracks. Its proposals are pushed there."""
        return self._on_remote or remotes.remote_of(self.project, self.name)

    @cached_property
    def former_tips(self) -> list[str]:
        return branches.former_tips(self.project, self._ref)

    def has_merged(self, commit: str) -> bool:
        """Whether it or its local twin has the commit's changes."""
        git = git_of(self.project)
        tips = {tip for tip in (self.tip, self.local_tip) if tip}
        return any(merging.is_merged(git, commit, tip) for tip in tips)


def base_and_commit(project: Project, base: str, revision: str) -> tuple[Base, str | None]:
    """Return a base and the commit that a revision names, as git has them at the same moment."""
    read_base, found = base_and_commits(project, base, [revision])
    return read_base, found.get(revision)


def base_and_commits(
    project: Project, base: str, revisions: Sequence[str]
) -> tuple[Base, dict[str, str]]:
    """Return a base, and the commit of each revision that has one."""
    remote, local_name = remotes.split_remote(project, base)
    readings = (*branches.readings_of(local_name), *branches.readings_of(base))
    found = git_of(project).resolve_all(*revisions, *readings)
    commits = {revision: found[revision] for revision in revisions if revision in found}
    return Base(project, base, remote, found), commits


def base_of(project: Project, routine: Routine, *, may_ask: bool = False) -> str:
    """Return the name of the routine's base. It is `HEAD` in a repository with no branch."""
    git_dir(project)
    if routine.base:
        return routine.base
    default = default_branch(project, may_ask=may_ask)
    if default is None:
        return "HEAD"
    works_with_the_remote = routine.follow or routine.deliver.pushes
    if works_with_the_remote and default.upstream:
        return default.upstream
    return default.name


def reviewed_part(project: Project, routine: Routine | None, commit: str) -> str:
    """Return the last commit whose agent settings count. The rest may be anybody's."""
    base = "HEAD"
    if routine and routine.worktree:
        base = base_of(project, routine)
    tip = branches.resolve_base(project, base)
    if tip is None:
        raise UsageError(f"the base, {base}, has no commit; correct `base` in the routine's file")
    return git_of(project).ask("merge-base", tip, commit) or tip
