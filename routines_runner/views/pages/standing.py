"""How a routine stands, and when it next runs. The list, Week and its own page all show this.

Whether it runs is what `decide` has said, which comes with the `Overview`.
"""

from enum import StrEnum

from msgspec import Struct

from routines_runner.models.outcomes import Status
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason
from routines_runner.scheduling.overview import Consent, Overview
from routines_runner.store.context import Context
from routines_runner.views.attention import Need, need_of
from routines_runner.views.next_run import NextRun, Stop, next_run_of, stop_of
from routines_runner.views.pages.troubles import daemon_trouble
from routines_runner.views.status import has_a_broken_base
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
    Need.LACKING: Health.BROKEN,
}


class Standing(Struct, frozen=True):
    health: Health
    words: str
    stop: Stop | None
    next_run: NextRun | None
    failure: Run | None  # the cause, if it is failing
    waiting: Message | None  # the most pressing of its drafts and actions in the inbox


_NO_DAEMON = Stop("daemon down")


class Standings:
    """Builds the `Standing` of each routine of a project, and reads what they share only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._daemon_works = daemon_trouble(ctx.store, ctx.now) is None
        self._waiting = ctx.store.messages.waiting_in(ctx.project.id)

    def of(self, overview: Overview) -> Standing:
        stop = stop_of(overview)
        next_run = next_run_of(overview)
        if not self._daemon_works and (overview.enabled or next_run):
            stop = stop if stop and not stop.until else _NO_DAEMON
            next_run = None
        failure = _failure(self._ctx, overview, stop)
        waiting = next(iter(self._waiting.get(overview.name, ())), None)
        health, words = _health(self._ctx, overview, stop, failure, waiting)
        return Standing(health, words, stop, next_run, failure, waiting)


def _failure(ctx: Context, overview: Overview, stop: Stop | None) -> Run | None:
    """Return the failure that has switched it off, or that its last run has ended in."""
    runs = ctx.store.runs
    if overview.reason == OffReason.TOO_MANY_FAILURES:  # a later Run now may have succeeded
        return next(runs.matching(ctx.project.id, overview.name, [Status.FAILED], None), None)
    last = overview.last_run
    if not (overview.enabled and last):
        return None
    if not last.has_a_result:
        last = runs.last_completed(ctx.project.id, overview.name)
    if last is None or last.status is not Status.FAILED:
        return None
    return last if last.is_to_blame or not stop else None  # the stop then tells more


def _health(
    ctx: Context,
    overview: Overview,
    stop: Stop | None,
    failure: Run | None,
    waiting: Message | None,
) -> tuple[Health, str]:
    if has_a_broken_base(ctx, overview):
        return Health.BROKEN, "its base has an error"
    if need := need_of(overview):
        return _HEALTH_BY_NEED.get(need, Health.NEEDS_YOU), need
    if failure:
        return Health.FAILING, "last run failed"
    if overview.gate_fault:
        return Health.FAILING, "its gate fails"
    if waiting and waiting.error:
        return Health.FAILING, f"{_sort_of(waiting)} is stuck"
    if stop and overview.enabled:
        needs_you = overview.next_run_needs is Consent.REVIEW
        return Health.NEEDS_YOU if needs_you else Health.HELD, stop.words
    if waiting and overview.routine:
        return Health.NEEDS_YOU, f"{_sort_of(waiting)} awaits you"
    if not overview.enabled:
        return _health_while_off(ctx, overview)
    return Health.WELL, "running" if overview.is_running else "OK"


def _sort_of(waiting: Message) -> str:
    return "an action" if waiting.errand else "a draft"


def _health_while_off(ctx: Context, overview: Overview) -> tuple[Health, str]:
    if overview.routine is None:
        return Health.OFF, "deleted"
    if overview.reason == OffReason.COMPLETED:
        return Health.OFF, "completed"
    if has_nothing_to_enable(ctx, overview.routine):
        return Health.ON_DEMAND, "on demand"
    return Health.OFF, "off"
