"""Keep a worker on the fleet's list, through an activity that stays open while it lives."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from temporalio.client import AsyncActivityHandle, Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from routines_runner.fleet import protocol, workflows
from routines_runner.fleet.connection import RPC_TIMEOUT
from routines_runner.fleet.heartbeat import Reply, heartbeat, worker_pace
from routines_runner.models.fleet import Worker

_ANNOUNCE_SECONDS = 30

_log = logging.getLogger(__name__)


class Registration:
    def __init__(self, client: Client, timeout: float, describe: Callable[[], Worker]) -> None:
        self._client = client
        self._timeout = timeout
        self._describe = describe
        self._handle: AsyncActivityHandle | None = None
        self._pace = worker_pace(timeout)
        self._lock = asyncio.Lock()  # or an older beat could arrive last, and stand for long

    async def keep(self) -> None:
        """Announce the worker, send its heartbeats, and announce it again if it is dropped."""
        announced = float("-inf")
        while True:
            if self._handle:
                announced = float("-inf")
                await self.beat()
            elif time.monotonic() - announced > _ANNOUNCE_SECONDS:
                with suppress(RPCError):
                    await self._announce()
                    announced = time.monotonic()
            await asyncio.sleep(protocol.POLL_SECONDS)

    async def join(self, handle: AsyncActivityHandle) -> None:
        """Take over the activity that the announcement started."""
        async with self._lock:
            self._handle = handle
            self._pace = worker_pace(self._timeout)
        await self.beat()

    async def beat(self) -> None:
        """Send a heartbeat if the worker has changed, or has been silent for long."""
        async with self._lock:
            details = protocol.pack(protocol.Beat(self._describe()))
            now = time.monotonic()
            if not (self._handle and self._pace.is_due(details, now)):
                return
            reply = await heartbeat(self._handle, details)
            if reply is Reply.GIVEN_UP:
                _log.warning("dropped from the fleet, after a silence or by a worker of this name")
                self._handle = None
            elif reply is not Reply.NONE:
                self._pace.arrived(details, now)

    async def leave(self) -> None:
        """Come off the list at once. Stop `keep` first, or it would announce the worker again."""
        with suppress(RPCError):  # then the server times it out
            if self._handle:
                await self._handle.complete(b"", rpc_timeout=RPC_TIMEOUT)

    async def _announce(self) -> None:
        name = self._describe().name
        await self._client.start_workflow(
            workflows.StayRegistered.run,
            workflows.Errand(name, workflows.REGISTER, self._timeout),
            id=protocol.queue_of(name),
            task_queue=protocol.WORKFLOW_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
            rpc_timeout=RPC_TIMEOUT,
        )
