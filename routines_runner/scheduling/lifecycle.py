"""A run's state machine. Nothing else changes a run's status."""

from typing import Unpack

from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.store.run_rows import RunChanges

_DROPPED = {Status.SKIPPED, Status.CANCELLED}
# A run begins as queued or waiting. A status with no row here is final.
TRANSITIONS = {
    Status.WAITING: {Status.QUEUED, *_DROPPED},
    Status.QUEUED: {Status.WAITING, Status.RUNNING, Status.FAILED, *_DROPPED},
    Status.RUNNING: {Status.QUEUED, Status.SUCCEEDED, Status.FAILED, *_DROPPED},
}


def move(ctx: Context, run: Run, status: Status, **changes: Unpack[RunChanges]) -> Run:
    """Change the status and other fields. Call it in the transaction that read the run."""
    if status not in TRANSITIONS.get(run.status, ()):
        raise ValueError(f"run {run.id} cannot go from {run.status} to {status}")
    return ctx.store.runs.set_status(run, status, changes)
