"""Start one attempt on a worker, copy its log, pass on a cancel, and fetch its result."""

import asyncio
import uuid
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace
from temporalio import exceptions
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.service import RPCError, RPCStatusCode

from routines_runner.errors import RoutinesError
from routines_runner.fleet import protocol, workflows
from routines_runner.fleet.connection import RPC_TIMEOUT
from routines_runner.fleet.protocol import Assignment, LogPiece, LogRequest, Report, pack, unpack
from routines_runner.fleet.roster import drop_worker, last_heartbeat
from routines_runner.fleet.workflows import Errand, RunErrand
from routines_runner.models.fleet import Handover
from routines_runner.models.outcomes import Outcome, Reason, Status, failed
from routines_runner.models.plan import PutOff, RunPlan, RunResult, Usage, interrupted
from routines_runner.models.work import Work
from routines_runner.repo import transfer
from routines_runner.repo.names import run_ref
from routines_runner.run import log, tool_calls
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import Meter
from routines_runner.settings import Fleet
from routines_runner.system import clock, known_secrets
from routines_runner.system.files import make_ignored_folder

START_WITHIN = timedelta(minutes=10)  # wide, since the two machines' clocks may differ
_READ_SECONDS = 20
_TRIES = 3


def _masked(data: bytes) -> bytes:
    """Hide the secrets that the worker does not know of. The log's size must stay as it is."""
    text = known_secrets.redactor().replace(
        data.decode(errors="surrogateescape"), lambda secret: "*" * len(secret.encode())
    )
    return text.encode(errors="surrogateescape")


class Relay:
    def __init__(
        self,
        client: Client,
        fleet: Fleet,
        plan: RunPlan,
        folder: AttemptFolder,
        handover: Handover,
        meter: Meter,
    ) -> None:
        self._client = client
        self._fleet = fleet
        self._plan = plan
        self._folder = folder
        self._handover = handover
        self._worker = plan.run.worker or ""
        self._id = f"routines-attempt-{folder.name}"
        self._log = Path(plan.run.log or "")
        self._log_is_lost = self._cancelled = False
        self._refs: dict[str, str] = {}  # those of the run's that are on the remote
        self._meter = meter
        self._out_of_budget: Outcome | None = None  # what the worker has been told

    async def follow(self) -> RunResult:
        """Return the attempt's result, or raise `PutOff`. Safe to cut short and begin again."""
        ending = asyncio.create_task(self._await_report())
        try:
            while not (await asyncio.wait([ending], timeout=protocol.poll_seconds(self._plan)))[0]:
                with suppress(RPCError, WorkflowFailureError):
                    await self._poll()
        finally:
            ending.cancel()
        report = ending.result()
        if report.result is None:
            await asyncio.to_thread(self._take_back_refs)
            raise PutOff(f"a worker, as {self._worker} {report.declined}")
        tool_calls.record_new(self._plan.run, report.log.calls)
        await self._complete_log(report.log)
        result = await asyncio.to_thread(self._collect, report.result)
        is_our_cancel = (
            result.outcome.status is Status.CANCELLED and not self._folder.interruption()
        )
        if self._out_of_budget and is_our_cancel:
            result = replace(result, outcome=self._out_of_budget)
        self._folder.result.write(result)
        await asyncio.to_thread(self._withdraw_refs)
        return result

    def _take_back_refs(self) -> None:
        with suppress(RoutinesError):
            remote = self._handover.remote
            self._refs = transfer.download(self._plan.project, remote, self._plan.run.id)
        self._withdraw_refs()

    def _withdraw_refs(self) -> None:
        with suppress(RoutinesError):  # they only take up room there
            transfer.withdraw(self._plan.project, self._handover.remote, self._refs)

    async def _await_report(self) -> Report:
        # Only the first to try may start it: once Temporal has forgotten an id, it takes it again.
        to_start = self._folder.note_dispatch()
        if to_start and (outcome := self._folder.interruption()):
            return Report(RunResult(outcome=outcome))
        assignment = Assignment.of(
            self._plan,
            self._handover.url,
            clock.now() + START_WITHIN,
            self._fleet.heartbeat_timeout,
        )
        while True:
            try:
                if to_start:
                    await self._start(assignment)
                    to_start = False
                return unpack(await self._client.get_workflow_handle(self._id).result(), Report)
            except WorkflowFailureError as error:
                return await self._give_up(error)
            except RPCError as error:
                if error.status is RPCStatusCode.NOT_FOUND and not to_start:
                    return Report(interrupted("Temporal has no record of the attempt"))
            await asyncio.sleep(protocol.POLL_SECONDS)

    async def _start(self, assignment: Assignment) -> None:
        errand = Errand(self._worker, workflows.ATTEMPT, assignment.heartbeat_timeout)
        with suppress(exceptions.WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                RunErrand.run,
                args=[errand, pack(assignment)],
                id=self._id,
                task_queue=protocol.WORKFLOW_QUEUE,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                rpc_timeout=RPC_TIMEOUT,
            )

    async def _give_up(self, error: WorkflowFailureError) -> Report:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if not isinstance(cause, exceptions.TimeoutError):
            return Report(interrupted(f"Its job on {self._worker} was ended ({cause})"))
        if cause.type is exceptions.TimeoutType.SCHEDULE_TO_START:
            await drop_worker(self._client, self._worker)  # or it could be chosen again
            return Report(declined="did not take it")
        return Report(interrupted(f"The worker {self._worker} was lost"))

    async def _poll(self) -> None:
        if self._folder.interruption() and not self._cancelled:
            await self._cancel()
        if beat := await last_heartbeat(self._client, self._id):
            latest = unpack(beat, LogPiece)
            tool_calls.record_new(self._plan.run, latest.calls)
            if latest.usage and latest.usage != self._folder.usage.read():
                with suppress(OSError):
                    self._folder.usage.write(latest.usage)
            await self._keep_to_budget(latest.usage or Usage())
            if not self._append(latest):
                self._append(await self._read_log())

    async def _keep_to_budget(self, usage: Usage) -> None:
        """Book the usage, and tell the worker once the budget is spent.

        A cancel would also cut short a `verify`, which costs nothing, so it is the last resort.
        """
        if not self._plan.routine.is_agent:
            return
        outcome = await asyncio.to_thread(self._meter.report, usage, clock.now())
        if outcome is None or self._out_of_budget:
            return
        word = protocol.OutOfBudget(self._plan.run.id, outcome)
        try:
            await self._ask(workflows.STOP_SPENDING, pack(word))
        except WorkflowFailureError:
            await self._cancel()
        self._out_of_budget = outcome

    async def _cancel(self) -> None:
        """Cancel the attempt, and tell its worker now, ahead of its next heartbeat."""
        await self._client.get_workflow_handle(self._id).cancel(rpc_timeout=RPC_TIMEOUT)
        await self._client.start_workflow(
            RunErrand.run,
            args=[
                Errand(self._worker, workflows.CANCEL, _READ_SECONDS),
                self._plan.run.id.encode(),
            ],
            id=f"routines-cancel-{uuid.uuid4()}",
            task_queue=protocol.WORKFLOW_QUEUE,
            rpc_timeout=RPC_TIMEOUT,
        )
        self._cancelled = True

    async def _complete_log(self, end: LogPiece) -> None:
        for _ in range(_TRIES):
            with suppress(RPCError, WorkflowFailureError):
                while not self._append(end):
                    if not (piece := await self._read_log()).data:
                        break
                    self._append(piece)
                else:
                    return
        log.append_note(
            self._plan.run, f"The rest of this log could not be read from {self._worker}."
        )

    async def _read_log(self) -> LogPiece:
        request = LogRequest(self._folder.name, self._received())
        return unpack(await self._ask(workflows.READ_LOG, pack(request)), LogPiece)

    async def _ask(self, activity: str, message: bytes) -> bytes:
        answer: bytes = await self._client.execute_workflow(
            RunErrand.run,
            args=[Errand(self._worker, activity, _READ_SECONDS), message],
            id=f"routines-{activity}-{uuid.uuid4()}",
            task_queue=protocol.WORKFLOW_QUEUE,
        )
        return answer

    def _received(self) -> int:
        """Return how much of the log is here. The file itself says, so a restart skips nothing."""
        size = self._log.stat().st_size if self._log.exists() else 0
        return max(size - self._handover.log_start, 0)

    def _append(self, piece: LogPiece) -> bool:
        """Add the piece to the log.

        False if there is a gap before the piece. A log that cannot be written is let go.
        """
        with suppress(OSError):
            if self._log_is_lost:
                return True
            if (known := self._received() - piece.offset) < 0:
                return False
            make_ignored_folder(self._plan.project.logs)
            self._log.parent.mkdir(exist_ok=True)
            with self._log.open("ab") as file:
                file.write(_masked(piece.data)[known:])
            return True
        self._log_is_lost = True
        return True

    def _collect(self, result: RunResult) -> RunResult:
        project = self._plan.project
        run = self._plan.run
        start = self._plan.start
        assert start
        ref = run_ref(run.id, run.attempts)
        remote = self._handover.remote
        try:
            self._refs = transfer.download(project, remote, run.id)
        except RoutinesError as error:
            if result.work is None or result.work.commit is None:
                return result
            summary = f"Its work is at {ref} on {remote}, but could not be fetched: {error}"
            return replace(result, outcome=failed(Reason.ERROR, summary), work=None, permanent=True)
        if result.work is None and ref in self._refs:  # pushed by a worker that was then lost
            return replace(result, work=Work(start, start.base_commit, commit=self._refs[ref]))
        return result
