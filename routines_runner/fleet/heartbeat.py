"""Send heartbeats and log lines to Temporal while an attempt runs.

Heartbeats go through the client and not the activity, since only then is it known that they arrive.
Temporal Cloud bills each one, so they are sent only with news, or to show that the sender lives.
"""

import asyncio
import time
from contextlib import suppress
from enum import Enum, auto

from temporalio.client import AsyncActivityCancelledError, AsyncActivityHandle
from temporalio.service import RPCError, RPCStatusCode

from routines_runner.fleet import assignments, attempt
from routines_runner.fleet.connection import RPC_TIMEOUT
from routines_runner.fleet.protocol import POLL_SECONDS, Assignment, pack, poll_seconds
from routines_runner.models.plan import RunResult
from routines_runner.system.programs import python_module

_LONGEST_LOG_DELAY = 5  # seconds
_YOUNG_LOG_SHARE = 0.2  # of its age, which is how long a young attempt's output waits


class Pace:
    """When the next heartbeat is due. A beat that did not arrive stays due."""

    def __init__(self, longest_silence: float) -> None:
        self._longest_silence = longest_silence
        self._sent = b""
        self._sent_at = float("-inf")

    def is_due(self, details: bytes, now: float, news_waits: float = 0) -> bool:
        """`news_waits` is the least time between two beats whose details differ."""
        patience = self._longest_silence if details == self._sent else news_waits
        return now - self._sent_at >= min(patience, self._longest_silence)

    def arrived(self, details: bytes, now: float) -> None:
        self._sent = details
        self._sent_at = now


def attempt_pace(lease: float) -> Pace:
    return Pace(lease / 4)  # the other three quarters are for riding out an outage


def worker_pace(heartbeat_timeout: float) -> Pace:
    return Pace(heartbeat_timeout / 2)


def log_delay(age: float) -> float:
    """How long new output may wait. It is short at the start, when a person may be watching."""
    return min(age * _YOUNG_LOG_SHARE, _LONGEST_LOG_DELAY)


class Reply(Enum):
    GO_ON = auto()
    CANCEL = auto()
    GIVEN_UP = auto()  # the server has timed the job out
    NONE = auto()


async def heartbeat(handle: AsyncActivityHandle, details: bytes) -> Reply:
    try:
        await handle.heartbeat(details, rpc_timeout=RPC_TIMEOUT)
    except AsyncActivityCancelledError:
        return Reply.CANCEL
    except RPCError as error:
        return Reply.GIVEN_UP if error.status is RPCStatusCode.NOT_FOUND else Reply.NONE
    return Reply.GO_ON


async def run_attempt(
    assignment: Assignment, handle: AsyncActivityHandle, stopping: asyncio.Event
) -> RunResult:
    """Run the attempt's process, and renew its lease for as long as the server answers."""
    folder = assignments.folder_of(assignment)
    lock = folder.try_lock()
    if lock is None:
        raise OSError("it is running here already")
    with lock:
        assignments.assignment_file(folder.path).write(assignment)
        process = await asyncio.create_subprocess_exec(
            *python_module(attempt.__name__, str(folder.path)),
            stdin=asyncio.subprocess.PIPE,
            cwd="/",
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        assert process.stdin
        ending = asyncio.create_task(_result(process, assignment))
        pace = attempt_pace(assignment.lease)
        started = time.monotonic()
        reported = None
        while not (await asyncio.wait([ending], timeout=poll_seconds(assignment.plan)))[0]:
            progress = assignments.progress(assignment)
            log = pack(progress)
            now = time.monotonic()
            reply = Reply.NONE
            is_urgent = assignment.plan.allowance and progress.usage != reported
            if is_urgent or pace.is_due(log, now, log_delay(now - started)):
                reply = await heartbeat(handle, log)
            if reply is not Reply.NONE:
                pace.arrived(log, now)
                reported = progress.usage
            if reply is Reply.CANCEL:
                folder.ask_to_cancel()
            if reply is Reply.GIVEN_UP or stopping.is_set():
                process.stdin.close()
            elif reply is not Reply.NONE and not process.stdin.is_closing():
                process.stdin.write(b".")
    return ending.result()


async def complete(handle: AsyncActivityHandle, report: bytes, patience: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while True:
                try:
                    return await handle.complete(report, rpc_timeout=RPC_TIMEOUT)
                except RPCError as error:
                    if error.status is RPCStatusCode.NOT_FOUND:
                        return None
                await asyncio.sleep(POLL_SECONDS)
    return None


async def _result(process: asyncio.subprocess.Process, assignment: Assignment) -> RunResult:
    await process.wait()
    result = assignments.folder_of(assignment).result.read()
    return result or await asyncio.to_thread(attempt.salvage, assignment)
