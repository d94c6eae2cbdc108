"""Will it run, and why not? The claim acts on the answer, and everything else shows it.

Nothing here reads a file, the store or the clock. `scheduling/facts.py` gathers the facts.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from routines_runner.definition.grants import complaint
from routines_runner.engines.prices import describe_unpriced
from routines_runner.kinds import kind_of
from routines_runner.models.decisions import (
    RUNAWAY,
    Decision,
    End,
    Go,
    NeedsApproval,
    Obstacle,
    Wait,
)
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Outcome, Reason, cancelled, skipped
from routines_runner.models.routine import Approval, Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason, Switch
from routines_runner.scheduling.allocate import Conditions, allocate
from routines_runner.scheduling.budget import Budget
from routines_runner.system.text import counted

# A run that starts this soon after its due time is on time.
GRACE = timedelta(seconds=60)
_UNTIL_THE_NEXT_LOOK = timedelta(minutes=1)
_UNTIL_A_RUN_MAY_HAVE_ENDED = timedelta(seconds=5)


class Backlog(Struct, frozen=True):
    """What counts towards `max_pending`, for a run that would start a new item."""

    waiting: int  # the routine's proposals, as last seen
    begun: int  # other new items whose runs are under way


class Facts(Struct, frozen=True, kw_only=True):
    """All that decides whether one run starts."""

    run: Run
    routine: Routine | Outcome  # or how the run ends, if its file cannot be used
    switch: Switch | None  # None if a person asked for the run
    conditions: Conditions
    budgets: tuple[Budget, ...] = ()
    unpriced: str | None = None  # its model, if a budget applies that could not count it
    runs_begun: int = 0  # the routine's unfinished runs that may yet count towards `max_runs`
    events_left: int | None = None  # of `max_events_per_hour`; None unless an event fired it
    unreviewed: str | None = None  # the branch that `when_pending: skip` waits for, as last seen
    backlog: Backlog | None = None
    objection: Wait | End | None = None  # from rules that only its kind of run has

    @property
    def now(self) -> datetime:
        return self.conditions.now


def decide(facts: Facts) -> Decision:
    """Return what is to happen to the run now."""
    return next(obstacles(facts), Go())


def obstacles(facts: Facts) -> Iterator[Obstacle]:
    """Yield all that is in the run's way. The first decides, and a person may want to see all."""
    routine = facts.routine
    yield from _move(facts)
    if isinstance(routine, Outcome):
        yield from _allocation(facts)
        yield End(routine)
        return
    yield from _lifespan(facts, routine)
    yield from _approval(facts, routine)
    yield from _breaker(facts, routine)
    yield from _runs_left(facts, routine)
    yield from _allocation(facts)
    yield from _grant(facts, routine)
    yield from _price(facts)
    yield from _budget(facts)
    yield from _backlog(facts, routine)
    if facts.objection:
        yield facts.objection
    yield from _active_hours(facts)
    if facts.unreviewed:
        yield End(skipped(Reason.PENDING_REVIEW, f"{facts.unreviewed} awaits review."))


def needs_approval(run: Run, routine: Routine) -> bool:
    """Whether the routine's file asks for an approval that the run does not have yet."""
    return (
        routine.approval is Approval.REQUIRED and run.traits.automatic and not run.request.approved
    )


def _move(facts: Facts) -> Iterator[Wait]:
    """Wait while the routine is off because its repository has moved."""
    if facts.switch and facts.switch.reason is OffReason.MOVED:
        cause = "you to enable it again, as its repository has moved"
        yield Wait(cause, until=facts.now + _UNTIL_THE_NEXT_LOOK)


def _lifespan(facts: Facts, routine: Routine) -> Iterator[End]:
    """End the run if `until` or `max_runs` has ended its routine."""
    switch = facts.switch
    if switch and switch.enabled and Lifespan.of(routine, switch).is_over(facts.now):
        yield End(cancelled(Reason.DISABLED, "The routine has completed."))


def _approval(facts: Facts, routine: Routine) -> Iterator[NeedsApproval]:
    if needs_approval(facts.run, routine):
        yield NeedsApproval()


def _breaker(facts: Facts, routine: Routine) -> Iterator[NeedsApproval]:
    """Ask a person if an agent's events come too fast, or have done since it was enabled."""
    if facts.switch is None or facts.run.request.approved:
        return
    if facts.switch.runaway or (routine.is_agent and _is_one_event_too_many(facts)):
        yield NeedsApproval(RUNAWAY)


def _is_one_event_too_many(facts: Facts) -> bool:
    if facts.events_left is None:
        return False
    if facts.run.attempts or facts.run.request.screened:
        return False  # a retry or a further item belongs to an event that was counted already
    return facts.events_left <= 0


def _runs_left(facts: Facts, routine: Routine) -> Iterator[Wait]:
    """Wait if the runs under way would use up `max_runs`. Their gates may yet find no work."""
    run = facts.run
    left = Lifespan.of(routine, facts.switch).runs_left
    if left is None or not run.traits.automatic or run.attempts:
        return
    if not kind_of(run).uses_up_max_runs:
        return
    if facts.runs_begun >= left:
        cause = "its earlier runs, which may use up `max_runs`"
        yield Wait(cause, until=facts.now + _UNTIL_THE_NEXT_LOOK)


def _allocation(facts: Facts) -> Iterator[Wait | End]:
    """Apply the pause, the holds, `concurrency` and the pool."""
    for _, decision in allocate([facts.run], facts.conditions):
        if not isinstance(decision, Go):
            yield decision


def _grant(facts: Facts, routine: Routine) -> Iterator[End]:
    """Skip a run whose file asks for more than a person has allowed."""
    if facts.switch:
        problem = complaint(facts.switch.allowed, routine)
    elif facts.run.request.allowed:
        problem = complaint(facts.run.request.allowed, routine)
    else:
        return
    if problem:
        summary = f"{problem[0].upper()}{problem[1:]}. If you agree, {_how_to_agree(facts)}."
        yield End(skipped(Reason.CHANGED, summary))


def _how_to_agree(facts: Facts) -> str:
    if facts.switch:
        return "enable it again"
    return "reply to this run" if facts.run.traits.is_owed else "trigger it again"


def _price(facts: Facts) -> Iterator[Wait | End]:
    if facts.unpriced is None:
        return
    problem = describe_unpriced(facts.unpriced)
    if facts.run.traits.is_owed:
        yield Wait(f"a price. {problem}", Reason.UNPRICED, facts.now + _UNTIL_THE_NEXT_LOOK)
    else:
        yield End(skipped(Reason.UNPRICED, problem))


def _budget(facts: Facts) -> Iterator[Wait | End]:
    for budget in facts.budgets:
        if not budget.is_spent:
            continue
        if facts.run.traits.is_owed:
            cause = f"more budget. {budget.describe_spent()}"
            yield Wait(cause, Reason.BUDGET, facts.now + _UNTIL_THE_NEXT_LOOK)
        else:
            yield End(skipped(Reason.BUDGET, budget.describe_spent()), until=budget.renews_at)


def _backlog(facts: Facts, routine: Routine) -> Iterator[Wait | End]:
    """Apply `max_pending`. A skipped item is listed again, but an event would not come again."""
    backlog = facts.backlog
    limit = routine.max_pending
    if backlog is None or limit is None or backlog.waiting + backlog.begun < limit:
        return
    run = facts.run
    waiting = f"{counted(backlog.waiting, 'proposal')} (`max_pending: {limit}`)"
    if backlog.waiting < limit:
        cause = "its earlier runs, which may use up `max_pending`"
        yield Wait(cause, until=facts.now + _UNTIL_A_RUN_MAY_HAVE_ENDED)
    elif run.traits.is_event or run.traits.planned or run.traits.is_owed or run.request.only_time:
        until = facts.now + _UNTIL_THE_NEXT_LOOK
        yield Wait(f"your review of {waiting}", Reason.PENDING_REVIEW, until)
    else:
        summary = f"No new item starts before your review of {waiting}."
        yield End(skipped(Reason.PENDING_REVIEW, summary))


def _active_hours(facts: Facts) -> Iterator[Wait | End]:
    """Outside `active_hours`, skip a wall-clock due time. An interval or an event waits."""
    run = facts.run
    if facts.switch is None or not run.traits.keeps_hours:
        return
    cadence = facts.switch.armed.cadence
    opening = cadence.opening(facts.now)
    if opening == facts.now:
        return
    is_on_time = not run.attempts and facts.now - run.due_at < GRACE
    if is_on_time and cadence.opening(run.due_at) == run.due_at:
        return  # it was due in their last moment
    by_the_wall_clock = cadence.crons or cadence.once
    if by_the_wall_clock and run.traits.on_cadence and not run.attempts:
        summary = f"It could only start outside `active_hours: {cadence.active}`."
        yield End(skipped(Reason.INACTIVE_HOURS, summary))
    else:
        yield Wait(f"`active_hours: {cadence.active}`", until=opening)
