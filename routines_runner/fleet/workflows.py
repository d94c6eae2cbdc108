"""The one workflow: have a worker do one thing, once. It runs on a coordinator."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from routines_runner.fleet.protocol import queue_of

ATTEMPT = "attempt"
CANCEL = "cancel"
READ_LOG = "read-log"
REGISTER = "presence"
STOP_SPENDING = "stop-spending"
PICK_UP = timedelta(seconds=15)
_NO_LIMIT = timedelta(days=3650)  # the runner has limits of its own


@dataclass
class Errand:
    worker: str
    activity: str
    heartbeat_timeout: float


async def _send(errand: Errand, message: bytes) -> bytes:
    answer: bytes = await workflow.execute_activity(
        errand.activity,
        message,
        task_queue=queue_of(errand.worker),
        schedule_to_start_timeout=PICK_UP,
        start_to_close_timeout=_NO_LIMIT,
        heartbeat_timeout=timedelta(seconds=errand.heartbeat_timeout),
        retry_policy=RetryPolicy(maximum_attempts=1),  # or a lost worker's job would run again
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return answer


@workflow.defn(name="routines-errand", sandboxed=False)
class RunErrand:
    @workflow.run
    async def run(self, errand: Errand, message: bytes) -> bytes:
        return await _send(errand, message)


@workflow.defn(name="routines-presence", sandboxed=False)
class StayRegistered:
    """Open while a worker lives. A type of its own, so that the server can list the workers."""

    @workflow.run
    async def run(self, errand: Errand) -> bytes:
        return await _send(errand, b"")
