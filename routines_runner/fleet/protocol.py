"""What a coordinator and a worker say to each other. None of it holds a login.

A secret is only in it where the text that a run is given holds one.
"""

import zlib
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.fleet import PROTOCOL, Worker
from routines_runner.models.outcomes import Outcome
from routines_runner.models.plan import RunPlan, RunResult, Usage
from routines_runner.models.tool_calls import ToolCall
from routines_runner.settings import Settings
from routines_runner.system.hiding import revealed

Message = TypeVar("Message")

WORKFLOW_QUEUE = "routines-coordinators"
# Temporal refuses a payload of over about 2 MB.
LOG_PIECE_BYTES = 1_000_000
LIVE_LOG_BYTES = 32_000
POLL_SECONDS = 1  # for what Temporal Cloud does not bill: a look, or a try after a failure
_POLL_UNDER_A_BUDGET = 0.2  # seconds
_SECONDS_TO_STOP = 12  # SIGINT, SIGTERM, SIGKILL and the sweep, at their slowest


def queue_of(worker: str) -> str:
    return f"routines-worker-{worker}"


def poll_seconds(plan: RunPlan) -> float:
    """Return how often to look at an attempt. Other runs must soon learn what it has spent."""
    return _POLL_UNDER_A_BUDGET if plan.allowance else POLL_SECONDS


class Assignment(Struct, frozen=True):
    plan: RunPlan
    url: str
    start_by: datetime  # later, its coordinator may have given it up
    heartbeat_timeout: float
    protocol: int = 0

    @property
    def lease(self) -> float:
        """For how many seconds the attempt may go on without an answer from the server."""
        return self.heartbeat_timeout - _SECONDS_TO_STOP

    @classmethod
    def of(cls, plan: RunPlan, url: str, start_by: datetime, timeout: float) -> "Assignment":
        """Make one from a plan. The settings hold tokens, and so stay behind."""
        project = replace(plan.project, env=(), search_path="")
        plan = replace(plan, project=project, settings=Settings(), search_path=None)
        return cls(revealed(plan), url, start_by, timeout, PROTOCOL)


class LogPiece(Struct, frozen=True):
    offset: int = 0
    data: bytes = b""
    usage: Usage | None = None  # so far, in a heartbeat, in case the worker is then lost
    calls: tuple[ToolCall, ...] = ()  # the latest, with the log's end


class LogRequest(Struct, frozen=True):
    attempt: str
    offset: int


class OutOfBudget(Struct, frozen=True):
    run: str
    outcome: Outcome


class Report(Struct, frozen=True):
    """A worker's answer to an assignment: a result, or why it did not begin."""

    result: RunResult | None = None
    log: LogPiece = LogPiece()
    declined: str | None = None  # such as "had no free slot"


class Beat(Struct, frozen=True):
    worker: Worker


def pack(message: Struct) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(message))


def unpack(data: bytes, kind: type[Message]) -> Message:
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)
