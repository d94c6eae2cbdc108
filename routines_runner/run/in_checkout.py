"""An attempt in the owner's checkout, whose changes are recorded so that they can be undone."""

import shlex
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan, RunResult, setup_failed
from routines_runner.run.footprint import Footprint
from routines_runner.run.undo.record import Changes, Record, changed_files
from routines_runner.run.workspace import Note, Workspace
from routines_runner.system.text import one_line, some_of


class InCheckout(Workspace):
    def __init__(self, plan: RunPlan) -> None:
        super().__init__(plan)
        self.root = plan.project.root
        self._record = Record(plan.run.id, plan.run.attempts)

    def prepare(self, note: Note) -> None:
        if not self.plan.routine.has_writing_agent:
            return
        try:
            left_out = self._record.begin(self.plan.project)
        except (RoutinesError, OSError) as error:
            raise setup_failed(
                f"The checkout's files could not be recorded, so its changes could not be undone "
                f"({error}); mend that, or give it `worktree: true` or `permissions: read-only`."
            ) from None
        if left_out:
            note(f"No copy is kept of {some_of(left_out)}: too large, too many, or unreadable.")

    def conclude(self, result: RunResult, secrets: Mapping[str, str]) -> RunResult:
        if not self.plan.routine.has_writing_agent:
            return result
        was_interrupted = result.outcome.reason is Reason.INTERRUPTED
        footprint = Footprint.of(self.plan.run, self.plan.routine, self.root)
        try:
            changes = self._record.finish(
                self.plan.project, footprint, may_have_crashed=was_interrupted
            )
        except (RoutinesError, OSError) as error:
            return result.with_warning(
                f"its changes in the checkout could not be recorded ({one_line(str(error))}); "
                f"the uncommitted files, as they were before, are in {self._record.before}"
            )
        for warning in _warnings(changes, self._record):
            result = result.with_warning(one_line(warning, 1000))
        return replace(result, checkout_changes=len(changed_files(self.plan.run.id)))


def _warnings(changes: Changes, record: Record) -> Iterator[str]:
    if changes.unkept:
        yield f"its changes to {some_of(changes.unkept)} cannot be undone"
    if changes.removed_folders:
        yield f"it removed {some_of(changes.removed_folders)}, which git ignores, for good"
    if changes.branch_left:
        back = f"git switch {shlex.quote(changes.branch_left)}"
        yield f"the checkout was switched away from {changes.branch_left}; `{back}` goes back"
    if changes.doubtful:
        yield (
            f"{some_of(changes.doubtful)} changed after the crash, perhaps not through this run; "
            f"the copies from before it are in {record.before}"
        )
