"""Which worker takes a remote run. A run stays queued until one has a slot for it."""

from collections.abc import Iterable
from datetime import datetime

from routines_runner.models.fleet import Roster, Worker
from routines_runner.models.holds import MACHINE, subjects_of
from routines_runner.models.runs import Run
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark
from routines_runner.system import clock, daemon_ipc, paths


def current_roster(store: Store, settings: Settings, now: datetime) -> Roster:
    if settings.fleet is None:
        return Roster(now, trouble=f"there is no [fleet] in {paths.config_file()}")
    roster = store.marks.get(Mark.ROSTER, Roster)
    if not daemon_ipc.daemon_runs():
        return Roster(now, trouble="no daemon is running; run `routines daemon start`")
    if roster and roster.is_fresh(now):
        return roster
    return Roster(
        now, trouble=f"the daemon has not reached Temporal at {settings.fleet.address} yet"
    )


def knows_sandbox(store: Store, name: str | None) -> bool:
    roster = store.marks.get(Mark.ROSTER, Roster)
    return any(w.name == name and w.knows_sandbox for w in (roster.workers if roster else ()))


class Slots:
    """The workers' free slots, to be given out one by one."""

    def __init__(self, roster: Roster, running: Iterable[Run], now: datetime) -> None:
        self._roster, self._now = roster, now
        # A worker may not have heard of our latest runs yet, and may have other people's.
        self._taken = {w.name: {job.run for job in w.jobs} for w in roster.workers}
        for run in running:
            self._taken.get(run.worker or "", set()).add(run.id)

    def take(self, run: Run) -> Worker | str:
        """The least busy worker that suits the run, or else what it has to wait for."""
        if self._roster.trouble:
            return f"the fleet: {self._roster.trouble}"
        suited = [worker for worker in self._roster.workers if run.runs_on in worker.labels]
        if not suited:
            return f"a worker; start one with `routines worker --label {run.runs_on}`"
        paused = {w.name: w.pause_on(subjects_of(run), self._now) for w in suited}
        able = [worker for worker in suited if not paused[worker.name]]
        if not able:
            at, subject = min(filter(None, paused.values()))
            if subject == MACHINE:
                return f"a `{run.runs_on}` worker whose machine is in order; see its log"
            until = clock.stamp(at)
            return f"{subject}, which is paused on every `{run.runs_on}` worker until {until}"
        with_session = run.request.reply and run.request.reply.worker
        worker = max(
            able, key=lambda w: (w.name == with_session and self._free(w) > 0, self._free(w))
        )
        if self._free(worker) <= 0:
            return f"a slot on a `{run.runs_on}` worker"
        self._taken[worker.name].add(run.id)
        return worker

    def _free(self, worker: Worker) -> int:
        return worker.slots - len(self._taken[worker.name])
