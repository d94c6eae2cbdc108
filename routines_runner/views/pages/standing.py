"""How a routine stands, and when it next runs. The list, Week and its own page all show this.

It only puts into words what `decide` has said, which comes with the `Overview`.
"""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from routines_runner.models.decisions import Wait
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason
from routines_runner.scheduling.overview import Consent, Overview, State
from routines_runner.store.context import Context
from routines_runner.views.attention import Need, need_of
from routines_runner.views.switches import has_nothing_to_enable


class Health(StrEnum):
    """The worst first."""

    BROKEN = "broken"
    FAILING = "failing"
    NEEDS_YOU = "waiting for you"
    HELD = "held back"
    WELL = "OK"
    ON_DEMAND = "on demand"
    OFF = "off"


_HEALTH_BY_NEED = {
    Need.FAILING: Health.FAILING,
    Need.MISSING: Health.BROKEN,
    Need.INVALID: Health.BROKEN,
}


class Stop(Struct, frozen=True):
    """What keeps a routine that is on from running at its due times."""

    words: str
    until: datetime | None = None  # when it ends by itself

    def covers(self, moment: datetime) -> bool:
        return self.until is None or moment < self.until


class NextRun(Struct, frozen=True):
    at: datetime
    note: str = ""  # what sort of run it is, or what it depends on


class Standing(Struct, frozen=True):
    health: Health
    words: str
    stop: Stop | None
    next_run: NextRun | None
    failure: Run | None  # the cause, if it is failing


_NO_DAEMON = Stop("daemon down")


def standing_of(ctx: Context, overview: Overview, *, daemon_works: bool) -> Standing:
    stop = _stop(overview)
    next_run = min(_runs_to_come(overview, stop), key=lambda run: run.at, default=None)
    if not daemon_works and (overview.enabled or next_run):
        stop = stop if stop and not stop.until else _NO_DAEMON
        next_run = None
    failure = _failure(ctx, overview, stop)
    health, words = _health(ctx, overview, stop, failure)
    return Standing(health, words, stop, next_run, failure)


def _stop(overview: Overview) -> Stop | None:
    if not overview.enabled:
        return None
    if overview.state is State.INVALID:
        return Stop("cannot run")
    if overview.reason == Reason.PAUSED:
        return Stop("paused")
    if overview.reason == Reason.USAGE_LIMIT:
        return Stop("at the usage limit", _end_of_holds(overview))
    if overview.state is State.HELD:
        return Stop("held")
    if overview.next_run_needs is Consent.REVIEW:
        return Stop("awaits your review")
    if skip := overview.skip:
        return Stop("budget spent", skip.until)
    if _lacks_a_worker(overview):
        return Stop("waits for a worker")
    return None


def _end_of_holds(overview: Overview) -> datetime:
    return max(hold.until for hold in overview.holds)


def _lacks_a_worker(overview: Overview) -> bool:
    if not (overview.routine and overview.routine.runs_on) or _is_running(overview):
        return False
    return any(isinstance(each, Wait) and not each.until for each in overview.obstacles)


def _runs_to_come(overview: Overview, stop: Stop | None) -> Iterator[NextRun]:
    for run in overview.set_runs:
        if not (run.traits.automatic and stop and stop.covers(run.not_before)):
            yield NextRun(run.not_before, _sort_of(run))
    if overview.reason == Reason.USAGE_LIMIT and overview.is_queued:
        yield NextRun(_end_of_holds(overview), "queued")
    due = overview.next_due
    if due is None:
        return
    if stop is None:
        yield NextRun(due, _condition(overview))
    elif stop.until:
        yield NextRun(max(due, stop.until), _condition(overview))


def _sort_of(run: Run) -> str:
    if run.attempts:
        return "retry"
    return "one-off" if run.traits.planned else run.trigger


def _condition(overview: Overview) -> str:
    if overview.next_run_needs is Consent.APPROVAL:
        return "needs approval"
    if overview.switch and overview.switch.standby:
        return "on standby"
    return "if there is work" if overview.is_gated else ""


def _failure(ctx: Context, overview: Overview, stop: Stop | None) -> Run | None:
    """Return the failure that has switched it off, or that its last run has ended in."""
    runs = ctx.store.runs
    if overview.reason == OffReason.TOO_MANY_FAILURES:  # a later Run now may have succeeded
        return next(runs.matching(ctx.project.id, overview.name, [Status.FAILED], None), None)
    last = overview.last_run
    if not (overview.enabled and last):
        return None
    if last.status not in (Status.SUCCEEDED, Status.FAILED):
        last = runs.last_completed(ctx.project.id, overview.name)
    if last is None or last.status is not Status.FAILED:
        return None
    return last if last.is_to_blame or not stop else None  # the stop then tells more


def _health(
    ctx: Context, overview: Overview, stop: Stop | None, failure: Run | None
) -> tuple[Health, str]:
    if need := need_of(overview):
        return _HEALTH_BY_NEED.get(need, Health.NEEDS_YOU), need
    if not overview.enabled:
        return _health_while_off(ctx, overview)
    if failure:
        return Health.FAILING, "last run failed"
    if overview.gate_fault:
        return Health.FAILING, "its gate fails"
    if stop:
        needs_you = overview.next_run_needs is Consent.REVIEW
        return Health.NEEDS_YOU if needs_you else Health.HELD, stop.words
    return Health.WELL, "running" if _is_running(overview) else "OK"


def _health_while_off(ctx: Context, overview: Overview) -> tuple[Health, str]:
    if overview.routine is None:
        return Health.OFF, "deleted"
    if overview.reason == OffReason.COMPLETED:
        return Health.OFF, "completed"
    if has_nothing_to_enable(ctx, overview.routine):
        return Health.ON_DEMAND, "on demand"
    return Health.OFF, "off"


def _is_running(overview: Overview) -> bool:
    return bool(overview.last_run and overview.last_run.status is Status.RUNNING)
