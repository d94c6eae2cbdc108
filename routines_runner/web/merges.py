"""The accepts that pages have started. One may run `verify` for minutes, and outlast its request.

Those of a project take turns, since each must be verified on the base that the last has left.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from threading import Event, Lock, Thread

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.operations import manual_runs
from routines_runner.operations.accepting import Progress
from routines_runner.store.context import Context
from routines_runner.views.pages.run import last_output
from routines_runner.views.report import Action, Line, Report, StepError

_SECONDS_BETWEEN_UPDATES = 3

Accept = Callable[[Progress], Report[object]]


class Merge(Progress):
    """One accept, as far as it has come."""

    def __init__(self, proposal: Proposal, tip: str, is_stopping: Callable[[], bool]) -> None:
        self.proposal = proposal
        self.tip = tip
        self.run: Run | None = None  # of `verify`
        self.report: Report[object] | None = None
        self.can_answer = Event()  # it is over, or it will take a while
        self._is_stopping = is_stopping

    @property
    def has_failed(self) -> bool:
        return bool(self.report and self.report.failed)

    @property
    def can_be_mended(self) -> bool:
        steps = self.report.steps if self.report else []
        return any(step.action is Action.MEND for step in steps)

    @property
    def output(self) -> str:
        return last_output(self.run) if self.run else ""

    def attend(self, ctx: Context, queue: manual_runs.Queue) -> Run:
        stop = Event()

        def follow(runs: list[Run]) -> None:
            [self.run] = runs
            self.can_answer.set()
            if self._is_stopping():
                stop.set()

        [run] = manual_runs.attended(ctx, queue, follow, stop)
        return run

    def carry_out(self, accept: Accept, turn: Lock) -> None:
        if not turn.acquire(blocking=False):
            self.can_answer.set()
            turn.acquire()
        outcome: Report[object] = _failure("something went wrong in routines itself")
        try:
            outcome = _failure("the web view was stopped") if self._is_stopping() else accept(self)
        except StepError as error:
            outcome = _failure(error.step)
        except (RoutinesError, OSError) as error:
            outcome = _failure(str(error))
        finally:
            self.report = outcome
            turn.release()
            self.can_answer.set()


class Merges:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self._is_stopping = is_stopping
        self._latest: dict[str, Merge] = {}  # by proposal
        self._turns: dict[str, Lock] = defaultdict(Lock)  # by project
        self._lock = Lock()

    def start(self, proposal: Proposal, tip: str, accept: Accept) -> Report[object] | None:
        """Return how the accept has ended, or None as soon as it is clear that it takes a while."""
        merge = Merge(proposal, tip, self._is_stopping)
        with self._lock:
            earlier = self._latest.get(proposal.id)
            if earlier and earlier.report is None:
                raise RoutinesError(f"{proposal.branch} is being accepted already")
            self._latest[proposal.id] = merge
            turn = self._turns[proposal.project]
        Thread(target=merge.carry_out, args=[accept, turn]).start()
        merge.can_answer.wait()
        with self._lock:
            report = merge.report
            if report and merge.run is None:  # the answer tells all, so no page needs to
                del self._latest[proposal.id]
        return report

    def of(self, proposal: Proposal, tip: str | None) -> Merge | None:
        """Return its latest accept, unless that has ended and was of an earlier version."""
        merge = self._latest.get(proposal.id)
        if merge is None or merge.report is None:
            return merge
        if merge.has_failed:
            return merge if merge.tip == tip else None
        return merge if merge.proposal.run == proposal.run else None

    def revision(self) -> str:
        """Return a value that changes when one starts or ends, and now and then in between."""
        with self._lock:
            under_way = [key for key, merge in self._latest.items() if merge.report is None]
        if not under_way:
            return ""
        return f"{under_way} {time.monotonic() // _SECONDS_BETWEEN_UPDATES}"


def _failure(cause: Line) -> Report[None]:
    return Report(None, warnings=[cause], failed=True)
