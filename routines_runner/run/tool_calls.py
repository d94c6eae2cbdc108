"""Keep a run's tool calls as JSON lines. Each is written at once, to outlast a crash."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from routines_runner.models.runs import Run
from routines_runner.models.tool_calls import ToolCall
from routines_runner.run.capped_file import LIMIT
from routines_runner.system import known_secrets, paths
from routines_runner.system.redactor import Redactor
from routines_runner.system.text import clean

# These keep a worker's heartbeat small.
_LATEST_BYTES = 256_000
_LATEST_CALLS = 50
_LONGEST_COMMAND = 2000
_LONGEST_ARGUMENTS = 200


def record(run: Run, calls: Iterable[ToolCall], redact: Redactor | None = None) -> None:
    """Add the calls, without their secrets. `redact` may know more of those than the machine."""
    redact = redact or known_secrets.redactor()
    # As with the log, a full disk need not cost the work too.
    with suppress(OSError), _file(run).open("ab") as file:
        for call in calls:
            if file.tell() < LIMIT:
                # The line break comes first, in case a crash has cut the line before.
                file.write(b"\n" + msgspec.json.encode(_redacted(call, redact)))


def read(run: Run, last_bytes: int | None = None) -> list[ToolCall]:
    """Return the calls of all of the run's attempts so far, in order."""
    try:
        with _file(run).open("rb") as file:
            if last_bytes:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - last_bytes, 0))
            lines = file.readlines()
    except OSError:
        return []
    calls = []
    for line in lines:
        with suppress(ValueError, msgspec.DecodeError):  # it was cut, as by a crash
            calls.append(msgspec.json.decode(line, type=ToolCall))
    return calls


def latest(run: Run) -> tuple[ToolCall, ...]:
    """Return the last calls, shortened, for a worker to tell its coordinator."""
    return tuple(map(_shortened, read(run, _LATEST_BYTES)[-_LATEST_CALLS:]))


def record_new(run: Run, calls: Iterable[ToolCall]) -> None:
    """Add those of a worker's `latest` that have not been heard of yet."""
    known = set(read(run))
    redact = known_secrets.redactor()
    if new := [call for call in calls if _redacted(call, redact) not in known]:
        record(run, new)


def remove(run: Run) -> None:
    _file(run).unlink(missing_ok=True)


def _file(run: Run) -> Path:
    return paths.stream_file(run.id).with_suffix(".calls")


def _redacted(call: ToolCall, redact: Redactor) -> ToolCall:
    return replace(
        call,
        tool=redact(clean(call.tool)),
        arguments=redact(clean(call.arguments)),
        edited=tuple(redact(clean(path)) for path in call.edited),
    )


def _shortened(call: ToolCall) -> ToolCall:
    length = _LONGEST_COMMAND if call.runs_a_shell else _LONGEST_ARGUMENTS
    return replace(call, arguments=call.arguments[:length])
