"""Send heartbeats and log lines to Temporal while an attempt runs.

Heartbeats go through the client and not the activity, since only then is it known that they arrive.
"""

import asyncio
from contextlib import suppress
from enum import Enum, auto

from temporalio.client import AsyncActivityCancelledError, AsyncActivityHandle
from temporalio.service import RPCError, RPCStatusCode

from routines_runner.fleet import assignments, attempt
from routines_runner.fleet.connection import RPC_TIMEOUT
from routines_runner.fleet.protocol import BEAT_SECONDS, Assignment, pack
from routines_runner.models.plan import RunResult
from routines_runner.system.processes import python_module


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
        while not (await asyncio.wait([ending], timeout=BEAT_SECONDS))[0]:
            reply = await heartbeat(handle, pack(assignments.read_log(folder.name)))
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
                await asyncio.sleep(BEAT_SECONDS)
    return None


async def _result(process: asyncio.subprocess.Process, assignment: Assignment) -> RunResult:
    await process.wait()
    result = assignments.folder_of(assignment).result.read()
    return result or await asyncio.to_thread(attempt.salvage, assignment)
