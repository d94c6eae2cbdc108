"""`routines worker`: taking attempts from the fleet."""

import asyncio
import itertools
import logging
import signal
from contextlib import suppress
from datetime import datetime, timedelta

import temporalio.worker
from msgspec.structs import replace
from temporalio import activity
from temporalio.client import AsyncActivityHandle, Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from routines_runner.fleet import assignments, attempt, protocol, workflows
from routines_runner.fleet.connection import RPC_TIMEOUT, connect
from routines_runner.fleet.heartbeat import Reply, complete, heartbeat, run_attempt
from routines_runner.fleet.protocol import Assignment, Beat, LogRequest, Report, pack, unpack
from routines_runner.models.fleet import Job, Worker
from routines_runner.models.holds import MACHINE, subjects_of
from routines_runner.models.plan import RunPlan, RunResult, setup_failed
from routines_runner.models.runs import Reason, failed
from routines_runner.repo import transfer
from routines_runner.run.blame import blame_machine
from routines_runner.scheduling.holds import hold_for
from routines_runner.settings import Fleet, Settings, reload_settings
from routines_runner.system import clock, machine, paths

_RECHECK = timedelta(seconds=30)
_ANNOUNCE_SECONDS = 30

_log = logging.getLogger(__name__)


async def work(settings: Settings, fleet: Fleet, about: Worker) -> None:
    """Until a signal, at which its attempts are stopped and reported as interrupted."""
    await asyncio.to_thread(attempt.tidy_up)
    await _WorkerLoop(await connect(fleet), settings, fleet, about).run()


class _WorkerLoop:
    def __init__(self, client: Client, settings: Settings, fleet: Fleet, about: Worker) -> None:
        self._client, self._settings, self._fleet, self._about = client, settings, fleet, about
        self._jobs: dict[str, Job] = {}
        self._paused: dict[str, datetime] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._presence: AsyncActivityHandle | None = None
        self._beats = itertools.count(int(clock.now().timestamp() * 1000))
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        queue, activities = protocol.queue_of(self._about.name), [self.take, self.read, self.attend]
        poller = temporalio.worker.Worker(self._client, task_queue=queue, activities=activities)
        chores = [
            asyncio.create_task(c) for c in (poller.run(), self._stay_present(), _tidy_hourly())
        ]
        stop = asyncio.create_task(self._stopping.wait())
        await asyncio.wait([stop, *chores], return_when=asyncio.FIRST_COMPLETED)
        self._stopping.set()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for chore in chores:
            if chore.done():
                chore.result()

    @activity.defn(name=workflows.ATTEMPT)
    async def take(self, message: bytes) -> bytes:
        self._settings = reload_settings(self._settings)
        assignment = unpack(message, Assignment)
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
            return pack(Report(protocol.declined(f"The worker {self._about.name} {cause}.")))
        run = assignment.plan.run
        self._jobs[run.id] = Job(run.id, run.routine)
        task = asyncio.create_task(
            self._run_and_report(
                assignments.for_this_machine(assignment, url, self._settings), self._handle()
            )
        )
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return activity.raise_complete_async()

    @activity.defn(name=workflows.READ_LOG)
    async def read(self, message: bytes) -> bytes:
        request = unpack(message, LogRequest)
        return pack(assignments.read_log(request.attempt, request.offset))

    @activity.defn(name=workflows.PRESENCE)
    async def attend(self, message: bytes) -> bytes:
        self._presence = self._handle()
        _log.info("%s has joined the fleet", self._about.name)
        activity.raise_complete_async()

    def _handle(self) -> AsyncActivityHandle:
        return self._client.get_async_activity_handle(task_token=activity.info().task_token)

    def _cannot_take(self, assignment: Assignment) -> str | None:
        if self._stopping.is_set() or len(self._jobs) >= self._about.slots:
            return "had no free slot"
        paused = [s for s in subjects_of(assignment.plan.run) if s in self._pauses()]
        return f"has paused {paused[0]}" if paused else None

    async def _run_and_report(self, assignment: Assignment, handle: AsyncActivityHandle) -> None:
        run = assignment.plan.run
        try:
            # A worker that was frozen may hold a job that has since been given up.
            if await heartbeat(handle, pack(protocol.LogPiece())) is Reply.GO_ON:
                _log.info("run %s of %s has started", run.id, run.routine)
                result = await run_attempt(assignment, handle, self._stopping)
                _log.info("run %s of %s: %s", run.id, run.routine, result.outcome.status)
            else:
                result = protocol.declined(f"The worker {self._about.name} could not confirm it.")
        except OSError as error:
            stop = setup_failed(f"It could not start on {self._about.name}: {error}")
            result = blame_machine(assignment.plan, stop.result)
        finally:
            del self._jobs[run.id]
        self._pause_if_held(assignment.plan, result)
        await self._beat()
        report = pack(Report(result, assignments.read_log(assignments.folder_of(assignment).name)))
        await complete(handle, report, assignment.heartbeat_timeout)

    def _pause_if_held(self, plan: RunPlan, result: RunResult) -> None:
        if hold := hold_for(plan, result, clock.now()):
            subject = MACHINE if hold.project else hold.subject  # its clones share one disk
            self._paused[subject] = hold.until
            _log.warning(
                "%s is paused until %s: %s", subject, clock.stamp(hold.until), hold.message
            )

    def _pauses(self) -> dict[str, datetime]:
        """Those in force. One on the machine is renewed for as long as its cause lasts."""
        now = clock.now()
        if MACHINE in self._paused and machine.fault():
            self._paused[MACHINE] = now + _RECHECK
        self._paused = {subject: at for subject, at in self._paused.items() if at > now}
        return self._paused

    async def _stay_present(self) -> None:
        announced, loop = float("-inf"), asyncio.get_running_loop()
        while True:
            if self._presence is None and loop.time() - announced > _ANNOUNCE_SECONDS:
                with suppress(RPCError):
                    await self._announce()
                    announced = loop.time()
            elif self._presence:
                announced = float("-inf")
                await self._beat()
            await asyncio.sleep(protocol.BEAT_SECONDS)

    async def _announce(self) -> None:
        name = self._about.name
        await self._client.start_workflow(
            workflows.BePresent.run,
            workflows.Errand(name, workflows.PRESENCE, self._fleet.heartbeat_timeout),
            id=protocol.queue_of(name),
            task_queue=protocol.WORKFLOW_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
            rpc_timeout=RPC_TIMEOUT,
        )

    async def _beat(self) -> None:
        if handle := self._presence:
            slots = 0 if self._stopping.is_set() else self._about.slots
            about = replace(
                self._about, slots=slots, jobs=tuple(self._jobs.values()), paused=self._pauses()
            )
            reply = await heartbeat(handle, pack(Beat(about, next(self._beats))))
            if reply is Reply.GIVEN_UP and handle is self._presence:
                _log.warning("dropped from the fleet, by an outage or another worker of this name")
                self._presence = None


async def _tidy_hourly() -> None:
    while True:
        await asyncio.sleep(3600)
        await asyncio.to_thread(attempt.tidy_up)
