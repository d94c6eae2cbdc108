"""What a supervisor does for a routine that follows the remote: before the gate, and at the end."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from routines_runner.models.outcomes import Reason, Status, failed, skipped
from routines_runner.models.plan import RunPlan, RunResult, Stop, put_off
from routines_runner.models.runs import Item
from routines_runner.models.switch import Switch
from routines_runner.repo import remotes
from routines_runner.repo.git import GitError
from routines_runner.reports.overview import describe_excess, describe_hold
from routines_runner.scheduling.claim import plan_for
from routines_runner.store.context import Context
from routines_runner.team import lines
from routines_runner.team.bidding import Bidding, require_same_file, wait_for_the_team
from routines_runner.team.claims import is_too_late
from routines_runner.team.exchange import known, share

_TOO_LATE = (
    "It outlasted its claim, as when a machine sleeps, and the team went on without it. "
    "Its notes and changes were not shared."
)


def begin(ctx: Context, plan: RunPlan) -> RunPlan:
    """Fetch, and claim the run. Raises `Stop` if it is not to run here, or not yet."""
    run, switch = plan.run, _switch_of(ctx, plan)
    if not run.kind.automatic:
        refuse_unseen_file(ctx, plan)
    if switch and switch.shared:
        _refuse_if_held(ctx, plan)
        _stand_by(ctx, switch, plan)
        run = Bidding(ctx, switch, plan).win()
        # The last success may be one that this machine has only just heard of.
        return replace(plan_for(ctx, run, plan.routine), digests=plan.digests)
    if switch and switch.upstream and run.kind.automatic:
        with suppress(GitError):  # offline, the last known copy will do
            remotes.fetch_base(ctx.project, switch.upstream)
        require_same_file(ctx, plan)
    elif plan.routine.shared:
        wait_for_the_team(ctx, plan)
    return plan


def refuse_unseen_file(ctx: Context, plan: RunPlan) -> None:
    """A person's run needs no grant, as it follows their own file. Here there may be none."""
    name, switch = plan.run.routine, ctx.switch(plan.run.routine)
    if not (switch and switch.upstream) or ctx.library.folder_of(name).routine_files(name):
        return
    # A try's own copy has been changed, as by `--engine`.
    routine = plan.routine if plan.run.kind.is_real else ctx.library.require(name).valid()
    if problem := describe_excess(switch, routine):
        raise Stop(skipped(Reason.CHANGED, f"On {switch.upstream}, {problem}."))


def without_older_items(ctx: Context, plan: RunPlan, listed: Sequence[Item]) -> Sequence[Item]:
    """This machine may never have heard their ids, since the record has only their hashes."""
    switch = ctx.switch(plan.run.routine)
    if not (switch and switch.shared):
        return listed
    done = known(ctx, switch).copy.record.memory.done_long_ago(item.id for item in listed)
    return [item for item in listed if item.id not in done]


def claim_item(ctx: Context, plan: RunPlan) -> None:
    """Claim the item that `for_each` has just given the run, if it has."""
    if plan.routine.for_each and (switch := _membership(ctx, plan)):
        Bidding(ctx, switch, plan).win()


def unless_too_late(ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
    """Keep a late owner from putting its notes or its proposal over newer ones."""
    leaves_something = result.work or result.notes is not None
    if not (leaves_something and (switch := _membership(ctx, plan))):
        return result
    share(ctx, switch.routine)
    claim = lines.new_line(plan.run, plan.routine, "", plan.now)
    is_late = is_too_late(known(ctx, switch).copy.record, claim)
    if is_late and result.outcome.status is Status.SUCCEEDED:
        return replace(result, outcome=failed(Reason.INTERRUPTED, _TOO_LATE), permanent=True)
    return result


def end(ctx: Context, plan: RunPlan, result: RunResult) -> None:
    """Tell the team how it went. If that fails now, the daemon's next poll does it."""
    if result.put_off is None and (switch := _membership(ctx, plan)):
        if result.outcome.reason is Reason.ELSEWHERE and not plan.run.item_id:
            lines.take_in(ctx, switch, known(ctx, switch).copy.record)
        else:
            share(ctx, switch.routine)


def _membership(ctx: Context, plan: RunPlan) -> Switch | None:
    switch = _switch_of(ctx, plan)
    return switch if switch and switch.shared else None


def _switch_of(ctx: Context, plan: RunPlan) -> Switch | None:
    """A try is none of the team's business."""
    return ctx.switch(plan.run.routine) if plan.run.kind.is_real else None


def _refuse_if_held(ctx: Context, plan: RunPlan) -> None:
    """Once an hour a run tests a failed login. That is not to cost the team its run."""
    hold, run = ctx.store.holds.get(plan.run.engine), plan.run
    if hold and hold.reason is Reason.AUTH and lines.occurrence_of(run) and run.attempts == 1:
        ctx.store.holds.put(replace(hold, until=ctx.now))  # so another routine may test it
        raise Stop(skipped(Reason.HELD, describe_hold(hold)))


def _stand_by(ctx: Context, switch: Switch, plan: RunPlan) -> None:
    """For the events that every member sees. A due time is late already."""
    request = plan.run.request
    wait = plan.run.due_at + timedelta(seconds=switch.standby) - ctx.now
    if (request.commit or (request.reply and request.reply.news)) and wait > timedelta():
        raise put_off("another member to take it, as this one is on standby", wait.total_seconds())
