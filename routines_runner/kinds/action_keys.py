"""What a run is told of the actions that earlier ones have asked for.

Of a request about another item it learns only the key, as the words may be for somebody else.
"""

from collections.abc import Iterable, Iterator
from textwrap import indent

from msgspec.structs import replace

from routines_runner.messages.errands import item_of
from routines_runner.models.errands import ClosedKey
from routines_runner.models.plan import Memory
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.system.hiding import hidden
from routines_runner.system.text import abridged, first_lines, one_line

_MOST_CLOSED = 1000
_LIST_BYTES = 8000  # for each of the open keys, the closed ones, and the reasons
_TEXT_BYTES = 4000  # of one open request
_TEXTS_BYTES = 32_000  # of them all
_THREAD_BYTES = 64_000


def with_action_keys(ctx: Context, memory: Memory, run: Run) -> Memory:
    """Add the newest open and closed keys. A reply gets its thread's requests in full."""
    still_open = ctx.store.messages.open_errands(run.project, run.routine)[::-1]
    closed = ctx.store.closed_keys.newest(run.project, run.routine, _MOST_CLOSED)
    thread = {turn.id for turn in ctx.store.runs.thread(run)}
    own = [_with_text(message) for message in still_open if message.run in thread]
    others = [message for message in still_open if message.run not in thread]
    keys = (*_open(ctx, run, others), *_fitting(_describe(key, run) for key in closed))
    if own:
        keys = (abridged("\n".join(own), _THREAD_BYTES), *keys)
    reasons = (f"{k.label}: {k.reason}" for k in closed if k.reason and not k.reason_relayed)
    labels = tuple(key.label for key in closed)
    return replace(memory, action_keys=keys, action_reasons=_fitting(reasons), closed_labels=labels)


def _open(ctx: Context, run: Run, messages: Iterable[Message]) -> Iterator[str]:
    """Yield each with its text, by which the run can check it. When room runs out, one line."""
    room = _TEXTS_BYTES
    in_short = []
    for message in messages:
        told = abridged(_with_text(message), _TEXT_BYTES)
        size = len(told.encode(errors="replace"))
        if item_of(ctx, message) != run.item_id:
            in_short.append(f"open: {message.action.request.label}")
        elif size > room:
            in_short.append(f"open: {message.action.request.label}: {message.gist}")
        else:
            room -= size
            yield told
    yield from _fitting(in_short)


def _with_text(message: Message) -> str:
    """Indent what the request says, so that no line of it passes for another key."""
    request = message.action.request
    words = "\n".join([*request.particulars, message.body]).rstrip()
    return hidden(f"open: {request.label}\n{indent(words, '    ')}")


def _describe(key: ClosedKey, run: Run) -> str:
    if key.item != run.item_id:
        return f"{key.state}: {key.label}"
    relayed = f" (someone else gave the reason: {key.reason})" if key.reason_relayed else ""
    return f"{key.state}: {key.label}: {key.heading}{relayed}"


def _fitting(lines: Iterable[str]) -> tuple[str, ...]:
    text = "\n".join(one_line(line, 1000) for line in lines)
    return tuple(first_lines(text, _LIST_BYTES).splitlines())
