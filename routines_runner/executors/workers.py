"""Which worker takes a remote run. A run stays queued until one has a slot for it."""

from collections.abc import Iterable
from datetime import datetime

from routines_runner.models.fleet import Roster, Worker
from routines_runner.models.holds import MACHINE, subjects_of
from routines_runner.models.runs import Run
from routines_runner.settings import Settings
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_ipc, paths


def current_roster(store: Store, settings: Settings, now: datetime) -> Roster:
    if settings.fleet is None:
        return Roster(now, trouble=f"there is no [fleet] in {paths.config_file()}")
    roster = store.key_values.get(StateKey.ROSTER, Roster)
    if not daemon_ipc.daemon_runs():
        return Roster(now, trouble="no daemon is running")
    if roster and roster.is_fresh(now):
        return roster
    return Roster(
        now, trouble=f"the daemon has not reached Temporal at {settings.fleet.address} yet"
    )


class Slots:
    """The workers' free slots, to be given out one by one."""

    def __init__(self, roster: Roster, running: Iterable[Run], now: datetime) -> None:
        self._roster = roster
        self._now = now
        # A worker may not have heard of our latest runs yet, and may have other people's.
        self._taken = {w.name: {job.run for job in w.jobs} for w in roster.workers}
        for run in running:
            if run.worker in self._taken:
                self._taken[run.worker].add(run.id)

    def take(self, run: Run) -> Worker | str:
        """Return the best worker for the run, or else what the run has to wait for."""
        if self._roster.trouble:
            return f"the fleet: {self._roster.trouble}"
        labelled = [worker for worker in self._roster.workers if run.runs_on in worker.labels]
        if not labelled:
            return f"a worker; start one with `routines worker --label {run.runs_on}`"
        suited = [worker for worker in labelled if not worker.mismatch]
        if not suited:
            return f"a `{run.runs_on}` worker of this release: {labelled[0].mismatch}"
        able = [worker for worker in suited if not worker.pause_on(subjects_of(run), self._now)]
        if not able:
            return self._describe_pause(run, suited)
        free = [worker for worker in able if self._free(worker) > 0]
        if not free:
            return f"a slot on a `{run.runs_on}` worker"
        worker = self._best(run, free)
        self._taken[worker.name].add(run.id)
        return worker

    def _best(self, run: Run, workers: list[Worker]) -> Worker:
        """Return the one that has a reply's session, or else the least busy."""
        reply = run.request.reply
        for worker in workers:
            if reply and reply.worker == worker.name:
                return worker
        return max(workers, key=self._free)

    def _describe_pause(self, run: Run, workers: list[Worker]) -> str:
        pauses = (worker.pause_on(subjects_of(run), self._now) for worker in workers)
        until, subject = min(pause for pause in pauses if pause)
        if subject == MACHINE:
            return f"a `{run.runs_on}` worker whose machine is in order; see its log"
        stamp = clock.stamp(until)
        return f"{subject}, which is paused on every `{run.runs_on}` worker until {stamp}"

    def _free(self, worker: Worker) -> int:
        return worker.slots - len(self._taken[worker.name])
