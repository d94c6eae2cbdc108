"""What a run is told of the actions that earlier ones have asked for."""

from collections.abc import Iterable

from msgspec.structs import replace

from routines_runner.models.errands import ClosedKey
from routines_runner.models.plan import Memory
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system.hiding import hidden
from routines_runner.system.text import abridged, first_lines, one_line

_MOST_CLOSED = 100
_BYTES = 8000  # for each of the open keys, the closed ones, and the reasons


def with_action_keys(ctx: Context, memory: Memory, run: Run) -> Memory:
    """Add the newest open and closed keys. A reply also gets its thread's requests in full."""
    still_open = ctx.store.messages.open_errands(run.project, run.routine)[::-1]
    closed = ctx.store.closed_keys.newest(run.project, run.routine, _MOST_CLOSED)
    thread = {turn.id for turn in ctx.store.runs.thread(run)}
    own = [_in_full(message) for message in still_open if message.run in thread]
    others = [_in_short(message) for message in still_open if message.run not in thread]
    keys = (*_fitting(others), *_fitting(map(_describe, closed)))
    if own:
        keys = (abridged("\n".join(own), 8 * _BYTES), *keys)
    reasons = (f"{k.label}: {k.reason}" for k in closed if k.reason and not k.reason_relayed)
    return replace(memory, action_keys=keys, action_reasons=_fitting(reasons))


def _in_short(message: Message) -> str:
    words = f"{message.action.request.heading} | {one_line(message.body, 200)}"
    return f"open: {message.action.request.label}: {words.strip(' |')}"


def _in_full(message: Message) -> str:
    request = message.action.request
    return hidden("\n".join([f"open: {request.label}", *request.particulars, message.body, ""]))


def _describe(key: ClosedKey) -> str:
    relayed = f" (an agent gave the reason: {key.reason})" if key.reason_relayed else ""
    return f"{key.state}: {key.label}: {key.heading}{relayed}"


def _fitting(lines: Iterable[str]) -> tuple[str, ...]:
    text = "\n".join(one_line(line, 1000) for line in lines)
    return tuple(first_lines(text, _BYTES).splitlines())
