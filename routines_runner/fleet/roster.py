"""Ask Temporal which workers are alive, and store that for `allocate`."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import Client, WorkflowHandle
from temporalio.service import RPCError

from routines_runner.fleet.connection import RPC_TIMEOUT, unreachable
from routines_runner.fleet.protocol import Beat, queue_of, unpack
from routines_runner.models.fleet import Roster, Worker
from routines_runner.settings import Fleet
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock

_REGISTERED = "WorkflowType = 'routines-presence' AND ExecutionStatus = 'Running'"
_REWRITE_SECONDS = 5


async def last_heartbeat(client: Client, workflow_id: str) -> bytes | None:
    handle: WorkflowHandle[object, object] = client.get_workflow_handle(workflow_id)
    described = await handle.describe(rpc_timeout=RPC_TIMEOUT)
    for activity in described.raw_description.pending_activities:
        for payload in activity.heartbeat_details.payloads:
            return payload.data
    return None


async def drop_worker(client: Client, name: str) -> None:
    """Take it off the list. If it lives after all, it comes back at its next heartbeat."""
    with suppress(RPCError):  # it is off already, or the server will time it out
        await client.get_workflow_handle(queue_of(name)).terminate(rpc_timeout=RPC_TIMEOUT)


class RosterKeeper:
    def __init__(self, store: Store, fleet: Fleet) -> None:
        self._store = store
        self._fleet = fleet
        self._written = Roster(clock.now(), trouble="")
        self._trouble_since: float | None = None
        self._lock = asyncio.Lock()

    @property
    def seconds_out_of_reach(self) -> float:
        return time.monotonic() - self._trouble_since if self._trouble_since else 0

    async def refresh(self, client: Client) -> None:
        """Store the list of workers.

        A worker counts until it leaves or is dropped, or the server times it out.
        """
        async with self._lock:
            try:
                listed = [
                    w.id async for w in client.list_workflows(_REGISTERED, rpc_timeout=RPC_TIMEOUT)
                ]
                beats = await asyncio.gather(*(last_heartbeat(client, name) for name in listed))
            except RPCError as error:
                await self.write(trouble=unreachable(self._fleet, error))
            else:
                workers = (unpack(beat, Beat).worker for beat in beats if beat)
                await self.write(tuple(sorted(workers, key=lambda worker: worker.name)))

    async def write(self, workers: tuple[Worker, ...] = (), trouble: str | None = None) -> None:
        if not trouble:
            self._trouble_since = None
        elif self._trouble_since is None:
            self._trouble_since = time.monotonic()
        roster = Roster(clock.now(), workers, trouble)
        last = self._written
        aged = abs((roster.seen_at - last.seen_at).total_seconds()) > _REWRITE_SECONDS
        if aged or (workers, trouble) != (last.workers, last.trouble):
            await asyncio.to_thread(self._store.key_values.set, StateKey.ROSTER, roster)
            self._written = roster
