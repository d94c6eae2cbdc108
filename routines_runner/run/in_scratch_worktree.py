"""An attempt with `deliver: none`: it may change its worktree, and only its answer is kept."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from routines_runner.models.plan import RunResult
from routines_runner.run.in_worktree import InWorktree


class InScratchWorktree(InWorktree):
    def after_setup(self) -> None:
        pass

    @contextmanager
    def verifying(self) -> Iterator[None]:
        yield

    def conclude(self, result: RunResult, secrets: Mapping[str, str]) -> RunResult:
        result = replace(result, work=self._folder.work.read())
        return result.with_warning(self.remove())
