"""When a routine next runs, or what stops it. The terminal and the pages both show this.

It counts warmups and retries, unlike `Overview.next_run`, which the JSON and the registry give.
"""

from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct

from routines_runner.models.decisions import Wait
from routines_runner.models.outcomes import Reason
from routines_runner.models.runs import Run
from routines_runner.scheduling.overview import Consent, Overview, State


class Stop(Struct, frozen=True):
    """What keeps a routine that is on from running at its due times."""

    words: str
    until: datetime | None = None  # when it ends by itself

    def covers(self, moment: datetime) -> bool:
        return self.until is None or moment < self.until


class NextRun(Struct, frozen=True):
    at: datetime
    note: str = ""  # what sort of run it is, or what it depends on


def next_run_of(overview: Overview) -> NextRun | None:
    """Return the first run that can start, given a daemon."""
    return min(_runs_to_come(overview), key=lambda run: run.at, default=None)


def stop_of(overview: Overview) -> Stop | None:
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


def is_stopped(run: Run, stop: Stop | None) -> bool:
    """Whether the stop keeps a queued run from starting at its time."""
    return run.traits.automatic and stop is not None and stop.covers(run.not_before)


def _end_of_holds(overview: Overview) -> datetime:
    return max(hold.until for hold in overview.holds)


def _lacks_a_worker(overview: Overview) -> bool:
    if not (overview.routine and overview.routine.runs_on) or overview.is_running:
        return False
    return any(isinstance(each, Wait) and not each.until for each in overview.obstacles)


def _runs_to_come(overview: Overview) -> Iterator[NextRun]:
    stop = stop_of(overview)
    for run in overview.set_runs:
        if not is_stopped(run, stop):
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


def describe_next_run(overview: Overview, when: Callable[[datetime], str]) -> str:
    """Return words such as "in 1m, warmup" or "paused". `when` words the time."""
    if next_run := next_run_of(overview):
        return ", ".join(filter(None, [when(next_run.at), next_run.note]))
    if stop := stop_of(overview):
        return stop.words
    return "held back" if overview.next_run else ""
