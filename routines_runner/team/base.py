"""What a team does for a run, in the order in which a run comes to it."""

from collections.abc import Sequence

from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Item
from routines_runner.store.context import Context


class Team:
    """Each step does nothing, unless a subclass overrides it."""

    def claim(self, ctx: Context, plan: RunPlan) -> RunPlan:
        """Make the run this machine's. Raises `Stop` if it is not, and `PutOff` if not yet."""
        return plan

    def undone(self, ctx: Context, listed: Sequence[Item]) -> Sequence[Item]:
        """Leave out the items that only the team knows to be done."""
        return listed

    def claim_item(self, ctx: Context, plan: RunPlan) -> None:
        """Claim the item that `for_each` has just given the run, if it has."""

    def check(self, ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
        """Return the result, or a failure if it is too late to keep it."""
        return result

    def finish(self, ctx: Context, plan: RunPlan, result: RunResult) -> None:
        """Tell the others how it went."""


class Solo(Team):
    """A routine that is this clone's alone."""
