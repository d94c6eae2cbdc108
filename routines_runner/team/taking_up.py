"""Come back to an occurrence that a teammate had claimed, and has since handed back.

Only a member who has never had its claim does so. Each therefore tries an occurrence once at most.
"""

from contextlib import suppress

from msgspec.structs import replace

from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.repo.git import GitError
from routines_runner.scheduling.queue import enqueue, new_run
from routines_runner.store.context import Context
from routines_runner.team import claims, followers, history
from routines_runner.team.exchange import known
from routines_runner.team.record import MOST_RUNS, Record, TeamRun
from routines_runner.triggers.schedule import is_in_time


def take_up_what_was_handed_back(ctx: Context, switch: Switch) -> None:
    """Queue a run for each such occurrence. The claim lets one member have it."""
    record = known(ctx, switch).copy.record
    for occurrence, theirs in claims.handed_back(record).items():
        if history.own_run(ctx, switch, theirs):
            continue
        if own := _own_runs(ctx, switch, occurrence):
            if _was_left_to_others(own) and _is_still_wanted(ctx, switch, record, own[0]):
                _queue_again(ctx, own[0], theirs)
        elif theirs.trigger == Trigger.AFTER and theirs.due_at >= switch.enabled_at.timestamp():
            # It was left to the machine that ran the first, so it has had no run here.
            with suppress(GitError):  # until the next poll
                followers.follow_run(ctx, switch, occurrence)


def _own_runs(ctx: Context, switch: Switch, occurrence: str) -> list[Run]:
    """Return the runs that this machine has queued for the occurrence, oldest first."""
    recent = ctx.store.runs.history(switch.project, switch.routine, MOST_RUNS)
    queued_here = (run for run in reversed(recent) if not run.occurrence.startswith("elsewhere "))
    return [run for run in queued_here if history.occurrence_of(run) == occurrence]


def _was_left_to_others(own: list[Run]) -> bool:
    """Whether they were all skipped for a teammate's claim."""
    first = own[0]
    lacked_changes = history.follows_a_run(first) and not first.elsewhere  # which has that reason
    return all(run.reason is Reason.ELSEWHERE for run in own) and not lacked_changes


def _is_still_wanted(ctx: Context, switch: Switch, record: Record, run: Run) -> bool:
    """An event always is. A due time gives way to a later one, and lasts for `catch_up`."""
    if not run.traits.on_cadence:
        return True
    is_the_latest = max(record.due_times, default=0) <= round(run.due_at.timestamp(), 3)
    return is_the_latest and is_in_time(switch, run.due_at, ctx.now)


def _queue_again(ctx: Context, skip: Run, theirs: TeamRun) -> None:
    """Queue a copy of the skipped run. The unique key allows one for each hand-back."""
    first_word, *rest = skip.occurrence.split()  # a follower's is told by its first and last words
    occurrence = " ".join([first_word, f"from-{theirs.run}", *rest])
    run = new_run(ctx, skip.routine, skip.trigger, occurrence, skip.due_at, skip.request)
    with ctx.store.transaction():
        if ctx.enabled_switch(skip.routine):
            enqueue(ctx, replace(run, due_count=0))  # the skip has counted the due time
