"""Relay each remote attempt and keep the list of workers, beside the daemon."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from temporalio.client import Client
from temporalio.worker import Worker

from routines_runner.errors import RoutinesError
from routines_runner.fleet.connection import connect
from routines_runner.fleet.protocol import POLL_SECONDS, WORKFLOW_QUEUE
from routines_runner.fleet.relay import START_WITHIN, Relay
from routines_runner.fleet.roster import RosterKeeper
from routines_runner.fleet.workflows import RunErrand, StayRegistered
from routines_runner.models.fleet import Handover
from routines_runner.models.outcomes import HOLDING
from routines_runner.models.plan import PutOff, RunPlan, RunResult, interrupted
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.limits import with_cost
from routines_runner.scheduling.budget import BookingMeter
from routines_runner.settings import Fleet
from routines_runner.store.state import Store
from routines_runner.supervisor.pipeline import finish, put_off

_PICK_UP_SECONDS = 0.1

_log = logging.getLogger(__name__)


async def coordinate(store: Store, fleet: Fleet) -> None:
    roster = RosterKeeper(store, fleet)
    connecting = asyncio.create_task(_connect_when_possible(fleet, roster))
    relays = _Relays(store, fleet, connecting, roster)
    await asyncio.gather(_serve(connecting, roster), _repeat(relays.pick_up, _PICK_UP_SECONDS))


async def _serve(connecting: Awaitable[Client], roster: RosterKeeper) -> None:
    client = await connecting
    # No cache, or Temporal would wait for a coordinator that has died before it asks another.
    workflows = Worker(
        client,
        task_queue=WORKFLOW_QUEUE,
        workflows=[RunErrand, StayRegistered],
        max_cached_workflows=0,
    )
    await asyncio.gather(workflows.run(), _repeat(lambda: roster.refresh(client), POLL_SECONDS / 2))


async def _connect_when_possible(fleet: Fleet, roster: RosterKeeper) -> Client:
    while True:
        try:
            return await connect(fleet)
        except RoutinesError as error:
            await roster.write(trouble=str(error))
        await asyncio.sleep(POLL_SECONDS)


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await step()
        except RoutinesError as error:
            _log.error("%s", error)
            await asyncio.sleep(10)
        await asyncio.sleep(seconds)


class _Relays:
    def __init__(
        self, store: Store, fleet: Fleet, client: Awaitable[Client], roster: RosterKeeper
    ) -> None:
        self._store = store
        self._fleet = fleet
        self._client = client
        self._roster = roster
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def pick_up(self) -> None:
        """Follow the attempts that were just handed over, or that the last coordinator left."""
        self._tasks = {name: task for name, task in self._tasks.items() if not task.done()}
        for run in await asyncio.to_thread(self._store.runs.running):
            folder = AttemptFolder(run)
            if run.runs_on and folder.name not in self._tasks and folder.handover.read():
                self._tasks[folder.name] = asyncio.create_task(self._follow(run.id, folder))

    async def _follow(self, run_id: str, folder: AttemptFolder) -> None:
        lock = folder.try_lock()
        if lock is None:
            return
        with lock:
            try:
                await self._relay_and_settle(run_id, folder)
            except Exception:
                _log.exception("run %s could not be followed; trying again", run_id)
                await asyncio.sleep(10)

    async def _relay_and_settle(self, run_id: str, folder: AttemptFolder) -> None:
        plan = self._store.plans.get(run_id)
        handover = folder.handover.read()
        if not (plan and handover and AttemptFolder(plan.run).name == folder.name):
            return
        try:
            result = folder.result.read() or await self._await_result(plan, folder, handover)
        except PutOff as wait:
            await asyncio.to_thread(put_off, self._store, plan, folder, wait)
            return
        result = await asyncio.to_thread(with_cost, result, folder)
        await asyncio.to_thread(finish, self._store, plan, folder, result)

    async def _await_result(
        self, plan: RunPlan, folder: AttemptFolder, handover: Handover
    ) -> RunResult:
        relaying = asyncio.create_task(self._relay(plan, folder, handover))
        giving_up = asyncio.create_task(self._give_up(plan, folder))
        done, pending = await asyncio.wait(
            [relaying, giving_up], return_when=asyncio.FIRST_COMPLETED
        )
        for task in pending:
            task.cancel()
        if relaying in done:
            return relaying.result()
        return giving_up.result()

    async def _relay(self, plan: RunPlan, folder: AttemptFolder, handover: Handover) -> RunResult:
        client = await asyncio.shield(self._client)
        meter = BookingMeter(self._store, plan)
        result = await Relay(client, self._fleet, plan, folder, handover, meter).follow()
        if result.outcome.reason in HOLDING:
            await self._roster.refresh(client)  # so that the run does not go straight back
        return result

    async def _give_up(self, plan: RunPlan, folder: AttemptFolder) -> RunResult:
        """Return once Temporal has been out of reach for so long that the attempt must be over."""
        longest = plan.routine.timeout + START_WITHIN.total_seconds()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            patience = self._fleet.heartbeat_timeout if folder.interruption() else longest
            if self._roster.seconds_out_of_reach > patience:
                return interrupted("Temporal stayed out of reach")
