"""Where an attempt works: in a worktree of its own, or in the owner's checkout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.work import Work
from routines_runner.repo import diffs
from routines_runner.repo.git import git_of
from routines_runner.repo.worktree import Worktree
from routines_runner.run.enclosure import enclosure_of
from routines_runner.run.folder import AttemptFolder
from routines_runner.system.text import head

Note = Callable[[str], None]  # writes a line in the log


class Workspace(ABC):
    """Prepares the folder that an attempt works in, and keeps what was changed there.

    `conclude` may be called in another process than the rest, so it uses no state in memory.
    """

    root: Path  # the project's folder in it
    worktree: Worktree | None = None

    def __init__(self, plan: RunPlan) -> None:
        self.plan = plan
        self.enclosure = enclosure_of(plan.routine)

    @abstractmethod
    def prepare(self, note: Note) -> Work | None:
        """Make it ready for the first step. Return what a worktree starts from."""

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables for its steps, given the run's."""
        return dict(env)

    def redirected(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that must change, after `setup`, for `verify` to test this code."""
        return {}

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Enclose the run of `setup`."""
        yield

    def after_setup(self) -> None:  # noqa: B027
        pass

    @contextmanager
    def verifying(self) -> Iterator[None]:
        """Enclose the run of `verify`."""
        yield

    @abstractmethod
    def conclude(self, result: RunResult, secrets: Mapping[str, str]) -> RunResult:
        """Keep what the steps have changed, once none is running. Safe to repeat.

        `secrets` are the values that must not leave, each with the words that name it.
        """


def worktree_of(plan: RunPlan) -> Worktree:
    name = plan.run.worktree or AttemptFolder(plan.run).name
    return enclosure_of(plan.routine).worktree(plan.project, name)


def in_own_folder(plan: RunPlan) -> RunPlan:
    """Give up the folder in which the plan's session was, for one that no other run has had."""
    run = replace(plan.run, worktree=AttemptFolder(plan.run).name)
    return replace(plan, run=run, session_moved=True)


def describe_pending(plan: RunPlan, work: Work) -> str | None:
    """Tell the agent what the proposal has that its worktree starts from."""
    if not work.continued:
        return None
    git = git_of(plan.project)
    base = work.start.base_commit
    lines = git.commits("%s", "-20", f"{base}..{work.handed_over}")
    lines.append(diffs.patch(git, base, work.handed_over, "--stat=100,80,50"))
    if work.masked:
        lines.append(
            f"Its changes to {', '.join(work.masked)} are kept, but hidden until reviewed."
        )
    return head("\n".join(lines), 8192)
