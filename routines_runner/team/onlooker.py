"""A run that pushes no claim, though its file or its routine is on the remote."""

from collections.abc import Sequence
from contextlib import suppress

from routines_runner.definition.grants import complaint
from routines_runner.errors import RoutinesError
from routines_runner.kinds import kind_of
from routines_runner.models.outcomes import Reason, skipped
from routines_runner.models.plan import RunPlan, Stop
from routines_runner.models.runs import Item
from routines_runner.models.switch import Switch
from routines_runner.repo import remotes
from routines_runner.repo.git import GitError
from routines_runner.store.context import Context
from routines_runner.team.base import Team
from routines_runner.team.bidding import require_same_file, wait_for_the_team
from routines_runner.team.exchange import known


class Onlooker(Team):
    """It follows the remote's file, or respects the claims of a team that it has not joined."""

    def __init__(self, switch: Switch | None) -> None:
        self._switch = switch

    def claim(self, ctx: Context, plan: RunPlan) -> RunPlan:
        refuse_unseen_file(ctx, plan)
        upstream = self._switch.upstream if self._switch else None
        if upstream and plan.run.traits.automatic:
            with suppress(GitError):  # offline, the last known copy will do
                remotes.fetch_base(ctx.project, upstream)
            require_same_file(ctx, plan)
        elif plan.routine.shared:
            wait_for_the_team(ctx, plan)
        return plan

    def claim_action(self, ctx: Context, routine: str, label: str) -> None:
        fix = f"enable {routine} to join it"
        raise RoutinesError(f"only a member can see that its team has not done it; {fix}")

    def undone(self, ctx: Context, listed: Sequence[Item]) -> Sequence[Item]:
        if self._switch and self._switch.shared:
            return without_older_items(ctx, self._switch, listed)
        return listed


def without_older_items(ctx: Context, switch: Switch, listed: Sequence[Item]) -> list[Item]:
    """Leave out the items that were done so long ago that the record has only their hashes."""
    memory = known(ctx, switch).copy.record.memory
    done = memory.done_long_ago(item.id for item in listed)
    return [item for item in listed if item.id not in done]


def refuse_unseen_file(ctx: Context, plan: RunPlan) -> None:
    """Stop a person's run of a file that is only on the remote, if it exceeds the grant.

    Such a run needs no grant as a rule, since it follows their own file.
    """
    name = plan.run.routine
    switch = ctx.switch(name)
    if plan.run.traits.automatic or switch is None or switch.upstream is None:
        return
    if ctx.library.folder_of(name).routine_files(name):
        return
    routine = plan.routine
    if kind_of(plan.run).own_routine():  # which the person has changed, as with `--engine`
        routine = ctx.library.require(name).valid()
    if problem := complaint(switch.allowed, routine):
        raise Stop(skipped(Reason.CHANGED, f"On {switch.upstream}, {problem}."))
