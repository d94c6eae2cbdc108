"""Push what a worker needs to the remote, and leave the attempt to the fleet's coordinator."""

import os
from contextlib import closing
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from routines_runner.errors import UsageError
from routines_runner.executors.base import Executor
from routines_runner.executors.capacity import Capacity
from routines_runner.messages import outbox
from routines_runner.models.decisions import Wait
from routines_runner.models.fleet import Handover, Roster
from routines_runner.models.holds import MACHINE, Hold, secret_subject, subjects_of
from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import RunPlan, setup_failed
from routines_runner.models.runs import Run
from routines_runner.models.work import Start
from routines_runner.repo import remotes, transfer
from routines_runner.repo.names import run_ref
from routines_runner.run.credentials import credentials_of
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.gates import Environment
from routines_runner.run.leaks import Leaks
from routines_runner.run.log import RunLog
from routines_runner.run.meter import Meter
from routines_runner.run.variables import run_environment
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.system import machine, paths, processes
from routines_runner.system.secrets import secrets_by_name


class FleetExecutor(Executor):
    runs_engines_here = False

    def check_settings(self, settings: Settings) -> None:
        if settings.fleet is None:
            raise UsageError(f"`runs_on` needs [fleet] in {paths.config_file()}")

    def needs_the_daemon(self, settings: Settings) -> bool:
        return settings.fleet is not None  # the coordinator is the daemon's child

    def hold_subjects(self, run: Run) -> list[str]:
        """Return what its gate and its log depend on. A worker has its own logins."""
        return [MACHINE, *map(secret_subject, run.secrets)]

    def why_unavailable(self, run: Run, roster: Roster, now: datetime) -> str | None:
        workers = [worker for worker in roster.workers if run.runs_on in worker.labels]
        if workers and all(worker.pause_on(subjects_of(run), now) for worker in workers):
            return f"{run.choice} was paused on every `{run.runs_on}` worker"
        return None

    def take_slot(self, run: Run, capacity: Capacity) -> Wait | None:
        worker = capacity.on_workers.take(run)
        return Wait(worker) if isinstance(worker, str) else None

    def worker_for(self, run: Run, capacity: Capacity) -> str:
        worker = capacity.on_workers.take(run)
        assert not isinstance(worker, str)  # `take_slot` found one under the same conditions
        return worker.name

    def gate_environment(self, plan: RunPlan) -> Environment:
        """Leave out the login, and the secrets that only the workers have."""
        here = tuple(secrets_by_name().keys() & plan.routine.secrets)
        routine = replace(plan.routine, secrets=here)
        return run_environment(replace(plan, routine=routine), with_login=False)

    def prepare(self, plan: RunPlan, folder: AttemptFolder) -> None:
        assert plan.start and plan.run.log
        processes.sweep(plan.run.mark)  # what the gate left running
        if not plan.settings.outbound:
            raise setup_failed(f"A worker has to push its result, and {outbox.OUTBOUND_OFF}.")
        remote = remotes.remote_for(plan.project, plan.start.base)
        url = transfer.public_url(plan.project, remote)
        if url is None:
            raise setup_failed(f"`runs_on` needs a remote for workers to clone; add `{remote}`.")
        _require_pushed_base(plan, plan.start, remote)
        refs = _refs_to_send(plan, plan.start)
        _refuse_leaks(plan, plan.start, refs)
        with closing(RunLog(plan.project, plan.run.log)):  # which finds out if it cannot be written
            transfer.upload(plan.project, remote, refs)
        folder.handover.write(Handover(remote, url, Path(plan.run.log).stat().st_size))

    def execute(self, plan: RunPlan, folder: AttemptFolder, meter: Meter) -> None:
        """Do nothing: the coordinator finds the handover, and relays the attempt to its worker."""

    def goes_on_unattended(self, folder: AttemptFolder, settings: Settings) -> bool:
        return settings.fleet is not None and folder.handover.read() is not None

    def has_used_its_number(self, folder: AttemptFolder) -> bool:
        return folder.handover.read() is not None  # Temporal takes each attempt's name only once

    def check_session(self, run: Run) -> None:
        raise UsageError(f"the session of run {run.id} is on the worker {run.worker}")

    def takes_over_hold(self, ctx: Context, plan: RunPlan, run: Run, hold: Hold | None) -> bool:
        """Alert about a worker's hold in place of storing it, and leave only this machine's.

        A worker keeps its own holds, so its success lifts none here either.
        """
        if hold is None:
            return True
        if _is_this_machines(hold, plan):
            return False
        _alert_about_worker(ctx, run, hold)
        return True


def _require_pushed_base(plan: RunPlan, start: Start, remote: str) -> None:
    """Refuse a base that the remote lacks.

    The runner's own commits are its to send. A person's unpushed branch is not.
    """
    if plan.run.request.start_commit:
        return
    if not transfer.remote_has(plan.project, remote, start.base_commit):
        raise setup_failed(
            f"{remote} lacks {start.base_commit[:10]}, the tip of {start.base}, so no worker can "
            f"start from it; push {start.base}, or set `base: {remote}/{start.base}`."
        )


def _refs_to_send(plan: RunPlan, start: Start) -> dict[str, str]:
    """Return the commits that the remote's base lacks, each under a ref of the run's."""
    run = plan.run
    commits = {"proposal": start.carried, "unfinished": start.unfinished}
    if run.request.start_commit:
        commits["start"] = start.base_commit
    if earlier := run.request.work_to_resume:
        commits["earlier"] = earlier.commit or earlier.handed_over
    return {
        run_ref(run.id, f"{run.attempts}-{name}"): commit
        for name, commit in commits.items()
        if commit
    }


def _refuse_leaks(plan: RunPlan, start: Start, refs: dict[str, str]) -> None:
    leaks = Leaks(plan, start, credentials_of(plan.routine, os.environ | plan.settings.env))
    if any(leaks.any_in(commit) for commit in refs.values()):
        raise setup_failed(
            "The work that it starts from has a secret or a file over 100 MB, which must not be "
            "pushed to a worker; mend that in a run without `runs_on`."
        )


def _is_this_machines(hold: Hold, plan: RunPlan) -> bool:
    """Whether the run failed before it left, as when its gate needs `secrets.env`."""
    if hold.reason is Reason.KEYCHAIN:
        return AttemptFolder(plan.run).handover.read() is None
    return hold.reason is Reason.MACHINE and bool(machine.fault(plan.project.root))


def _alert_about_worker(ctx: Context, run: Run, hold: Hold) -> None:
    title = f"{hold.name} is paused on the worker {run.worker}"
    body = f"It said: {hold.message}"
    if hold.reason is Reason.MACHINE:
        title = f"The worker {run.worker} is paused"
    elif hold.reason is Reason.KEYCHAIN:
        title = f"Runs wait for the keychain of the worker {run.worker}"
    elif hold.reason is Reason.AUTH:
        body += "\nDo that on the worker, and restart it."
    outbox.alert_daily(ctx, run, title, body)
