from routines_runner.proposals.branch import refresh_proposals
from routines_runner.store.context import Context


def pending_proposals(ctx: Context, routine: str) -> None:
    refresh_proposals(ctx, routine)
