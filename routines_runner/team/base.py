"""What a team does for a run, and for a person who acts on its routine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.runs import Item, Run
from routines_runner.models.steps import Line
from routines_runner.proposals.news import News
from routines_runner.store.context import Context


class Team:
    """Each step does nothing, unless a subclass overrides it."""

    # For a run, in the order in which it comes to them.

    def claim(self, ctx: Context, plan: RunPlan) -> RunPlan:
        """Make the run this machine's. Raises `Stop` if it is not, and `PutOff` if not yet."""
        return plan

    def hand_back(self, ctx: Context, run: Run) -> None:
        """Leave the occurrence to the others, if the run ends with no further attempt."""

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

    def claim_action(self, ctx: Context, routine: str, label: str) -> None:
        """Make it this machine's to do, or raise. The next sync says how it went."""

    # For a person. Never call these inside a transaction.

    def sync(self, ctx: Context) -> list[str]:
        """Bring the routine's memory up to date both ways. Return a warning if that has to wait."""
        return []

    def sync_if_in_reach(self, ctx: Context, news: News) -> list[str]:
        """Sync, unless the remote is slow to answer. `news` then has the cause."""
        return []

    def lacks_room(self, ctx: Context) -> list[Line]:
        """After a sync, return a warning if the team's record could not hold all the guidance."""
        return []

    def check_renaming_proposals(self) -> None:
        """Raise if the routine's pending proposals must keep their name."""

    def follow_rename(self, ctx: Context, new: str) -> None:
        """Take the team's memory along. Call this one in the transaction that moved the state."""

    @contextmanager
    def synced(self, ctx: Context) -> Iterator[list[str]]:
        """Let an action start from what the others know, and tell them of it unless it raises.

        Once the block has ended, the list has a warning if they could not be told.
        """
        self.sync(ctx)
        warnings: list[str] = []
        yield warnings
        warnings.extend(self.sync(ctx))


class Solo(Team):
    """A routine that is this clone's alone."""
