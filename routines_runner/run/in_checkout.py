"""An attempt in the owner's checkout, whose changes are recorded so that they can be undone."""

from collections.abc import Mapping

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.plan import RunPlan, RunResult, setup_failed
from routines_runner.repo.merging import some_of
from routines_runner.run.undo.record import Record, changed_files
from routines_runner.run.workspace import Note, Workspace
from routines_runner.system.text import one_line


class InCheckout(Workspace):
    def __init__(self, plan: RunPlan) -> None:
        self.plan = plan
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
        try:
            unkept = self._record.finish(self.plan.project).unkept
        except (RoutinesError, OSError) as error:
            return result.with_warning(
                f"its changes in the checkout could not be recorded ({one_line(str(error))}); "
                f"the uncommitted files, as they were before, are in {self._record.before}"
            )
        result = replace(result, checkout_changes=len(changed_files(self.plan.run.id)))
        if unkept:
            return result.with_warning(
                f"its changes to {one_line(some_of(unkept))} cannot be undone"
            )
        return result
