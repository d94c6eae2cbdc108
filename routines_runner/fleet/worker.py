"""`routines worker`: taking attempts from the fleet."""

import asyncio
import logging
import signal
from datetime import datetime, timedelta

import temporalio.worker
from msgspec.structs import replace
from temporalio import activity
from temporalio.client import AsyncActivityHandle, Client

from routines_runner.fleet import assignments, attempt, protocol, workflows
from routines_runner.fleet.connection import connect
from routines_runner.fleet.heartbeat import Reply, complete, heartbeat, run_attempt
from routines_runner.fleet.protocol import Assignment, LogRequest, Report, pack, unpack
from routines_runner.fleet.registration import Registration
from routines_runner.models.fleet import PROTOCOL, Job, Worker
from routines_runner.models.holds import MACHINE, subjects_of
from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.plan import RunPlan, RunResult, setup_failed
from routines_runner.models.runs import Run
from routines_runner.repo import transfer
from routines_runner.run.blame import blame_machine
from routines_runner.run.folder import AttemptFolder
from routines_runner.scheduling.holds import hold_for
from routines_runner.settings import Fleet, Settings, reload_settings
from routines_runner.system import clock, keychain, machine, paths

_RECHECK = timedelta(seconds=30)

_log = logging.getLogger(__name__)


async def work(settings: Settings, fleet: Fleet, about: Worker) -> None:
    """Take attempts until a signal, at which they are stopped and reported as interrupted."""
    await asyncio.to_thread(attempt.tidy_up)
    await _WorkerLoop(await connect(fleet), settings, fleet, about).run()


class _WorkerLoop:
    def __init__(self, client: Client, settings: Settings, fleet: Fleet, about: Worker) -> None:
        self._client = client
        self._settings = settings
        self._fleet = fleet
        self._about = about
        self._runs: dict[str, Run] = {}
        self._paused: dict[str, datetime] = {}
        self._paused_by_keychain: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._registration = Registration(client, fleet.heartbeat_timeout, self._describe)
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        queue = protocol.queue_of(self._about.name)
        activities = [self.take, self.cancel, self.stop_spending, self.read, self.register]
        poller = temporalio.worker.Worker(self._client, task_queue=queue, activities=activities)
        beating = asyncio.create_task(self._registration.keep())
        chores = [beating, *map(asyncio.create_task, (poller.run(), _tidy_hourly()))]
        chores.append(asyncio.create_task(self._await_keychain()))
        stop = asyncio.create_task(self._stopping.wait())
        await asyncio.wait([stop, *chores], return_when=asyncio.FIRST_COMPLETED)
        self._stopping.set()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        crashed = [chore for chore in chores if chore.done()]
        beating.cancel()
        await self._registration.leave()
        for chore in crashed:
            chore.result()

    @activity.defn(name=workflows.ATTEMPT)
    async def take(self, message: bytes) -> bytes:
        self._settings = reload_settings(self._settings)
        assignment = unpack(message, Assignment)
        if assignment.protocol != PROTOCOL:
            fix = "install the same one on both machines"
            refusal = f"The worker {self._about.name} has another release of routines; {fix}."
            return pack(Report(setup_failed(refusal).result))
        remotes = (self._settings.fleet or self._fleet).remotes
        url = next((own for own in remotes if transfer.same_remote(own, assignment.url)), None)
        if url is None:
            fix = f"add it to `remotes` under [fleet] in {paths.config_file()} there"
            refusal = f"The worker {self._about.name} does not accept {assignment.url}; {fix}."
            _log.warning("%s", refusal)
            return pack(Report(setup_failed(refusal).result))
        if clock.now() > assignment.start_by:
            late = f"It reached {self._about.name} too late to start; check that machine's clock."
            return pack(Report(RunResult(outcome=failed(Reason.INTERRUPTED, late))))
        if cause := self._cannot_take(assignment):
            return pack(Report(declined=cause))
        run = assignment.plan.run
        self._runs[run.id] = run
        task = asyncio.create_task(
            self._run_and_report(
                assignments.for_this_machine(assignment, url, self._settings), self._handle()
            )
        )
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return activity.raise_complete_async()

    @activity.defn(name=workflows.CANCEL)
    async def cancel(self, message: bytes) -> bytes:
        if run := self._runs.get(message.decode()):
            AttemptFolder(run, assignments.AREA).ask_to_cancel()
        return b""

    @activity.defn(name=workflows.STOP_SPENDING)
    async def stop_spending(self, message: bytes) -> bytes:
        word = unpack(message, protocol.OutOfBudget)
        if run := self._runs.get(word.run):
            folder = AttemptFolder(run, assignments.AREA)
            folder.path.mkdir(parents=True, exist_ok=True)
            assignments.out_of_budget_file(folder).write(word.outcome)
        return b""

    @activity.defn(name=workflows.READ_LOG)
    async def read(self, message: bytes) -> bytes:
        request = unpack(message, LogRequest)
        return pack(assignments.read_log(request.attempt, request.offset))

    @activity.defn(name=workflows.REGISTER)
    async def register(self, message: bytes) -> bytes:
        await self._registration.join(self._handle())
        _log.info("%s has joined the fleet", self._about.name)
        activity.raise_complete_async()

    def _handle(self) -> AsyncActivityHandle:
        return self._client.get_async_activity_handle(task_token=activity.info().task_token)

    def _cannot_take(self, assignment: Assignment) -> str | None:
        if self._stopping.is_set() or len(self._runs) >= self._about.slots:
            return "had no free slot"
        paused = [s for s in subjects_of(assignment.plan.run) if s in self._pauses()]
        return f"has paused {paused[0]}" if paused else None

    async def _run_and_report(self, assignment: Assignment, handle: AsyncActivityHandle) -> None:
        try:
            result = await self._run(assignment, handle)
        finally:
            del self._runs[assignment.plan.run.id]
        report = Report(declined="could not confirm it")
        if result:
            self._pause_if_held(assignment.plan, result)
            report = Report(result, assignments.progress(assignment))
        await self._registration.beat()
        await complete(handle, pack(report), assignment.heartbeat_timeout)

    async def _run(self, assignment: Assignment, handle: AsyncActivityHandle) -> RunResult | None:
        """Run the attempt. None if the server no longer wants it, as after this worker froze."""
        run = assignment.plan.run
        if await heartbeat(handle, pack(protocol.LogPiece())) is not Reply.GO_ON:
            return None
        _log.info("run %s of %s has started", run.id, run.routine)
        try:
            result = await run_attempt(assignment, handle, self._stopping)
        except OSError as error:
            stop = setup_failed(f"It could not start on {self._about.name}: {error}")
            return blame_machine(assignment.plan, stop.result)
        _log.info("run %s of %s: %s", run.id, run.routine, result.outcome.status)
        return result

    def _pause_if_held(self, plan: RunPlan, result: RunResult) -> None:
        if hold := hold_for(plan, result, clock.now()):
            subject = MACHINE if hold.project else hold.subject  # its clones share one disk
            self._paused[subject] = hold.until
            if hold.reason is Reason.KEYCHAIN:
                self._paused_by_keychain.add(subject)
            _log.warning(
                "%s is paused until %s: %s", subject, clock.stamp(hold.until), hold.message
            )

    async def _await_keychain(self) -> None:
        while True:
            await asyncio.sleep(keychain.RECHECK_SECONDS)
            subjects = list(self._paused_by_keychain)
            if len(subjects) > 0 and await asyncio.to_thread(keychain.is_open):
                for subject in subjects:
                    self._paused_by_keychain.remove(subject)
                    self._paused.pop(subject, None)

    def _pauses(self) -> dict[str, datetime]:
        """Return the pauses in force. One on the machine is renewed while its cause lasts."""
        now = clock.now()
        # Only as it runs out, since each renewal costs a heartbeat.
        runs_out = MACHINE in self._paused and self._paused[MACHINE] - now < _RECHECK / 3
        if runs_out and machine.fault():
            self._paused[MACHINE] = now + _RECHECK
        self._paused = {subject: at for subject, at in self._paused.items() if at > now}
        return self._paused

    def _describe(self) -> Worker:
        return replace(
            self._about,
            slots=0 if self._stopping.is_set() else self._about.slots,
            jobs=tuple(Job(run.id, run.routine) for run in self._runs.values()),
            paused=self._pauses(),
        )


async def _tidy_hourly() -> None:
    while True:
        await asyncio.sleep(3600)
        await asyncio.to_thread(attempt.tidy_up)
