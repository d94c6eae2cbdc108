"""What the triggers that compare with a stored mark have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar

from routines_runner.definition.grants import excess
from routines_runner.kinds import routine_of
from routines_runner.models.records import Refusal
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling import queue
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey

POLL_SECONDS = 1
_REST_FACTOR = 20


def runs_since(ctx: Context, since: datetime) -> Iterator[tuple[Run, Routine]]:
    """Yield the project's runs that were under way then or later, each with its routine."""
    for run in ctx.store.runs.under_way_since(ctx.project.id, since):
        if routine := routine_of(ctx, run):
            yield run, routine


def is_turned_away(ctx: Context, switch: Switch, depth: int) -> bool:
    """Whether an event would get no run now. Its changes are then owed to a later one."""
    if depth > queue.DEPTH_LIMIT or queue.room_in_queue(ctx, switch.routine) <= 0:
        return True
    return _awaits_approval(ctx, switch)


def may_catch_up(ctx: Context, switch: Switch) -> bool:
    """Whether what is owed may fire by itself. After a refusal, that takes an `enable`."""
    if ctx.store.key_values.get(StateKey.REFUSED, Refusal, switch):
        return False
    return not _awaits_approval(ctx, switch)


def _awaits_approval(ctx: Context, switch: Switch) -> bool:
    routine = ctx.library.automatic_routine(switch.routine)
    if routine is None:
        return False
    return bool(excess(switch.allowed, routine))


class Poller(ABC):
    """Looks for changes on behalf of one routine, and queues a run for them."""

    key: ClassVar[str]  # of the routine file
    trigger: ClassVar[Trigger]
    state_key: ClassVar[StateKey]
    next_poll_at = 0.0  # on the monotonic clock

    @abstractmethod
    def baseline(self, ctx: Context, switch: Switch) -> object:
        """Return the mark for `enable` to store, so that only later changes fire."""

    @abstractmethod
    def poll(self, ctx: Context, switch: Switch) -> None: ...

    def rest_after(self, seconds: float) -> float:
        """Return how long to wait after a poll that took that much processor time."""
        return max(POLL_SECONDS, _REST_FACTOR * seconds)

    def advance(self, ctx: Context, switch: Switch, seen: object, request: Request | None) -> None:
        """Store the mark and queue the run together, unless the switch has changed meanwhile."""
        with ctx.store.transaction():
            current = ctx.enabled_switch(switch.routine)
            if current and current.enabled_at == switch.enabled_at:
                ctx.store.key_values.set(self.state_key, seen, switch)
                if request:
                    queue.queue_event(ctx, switch, self.trigger, new_run_id(), request)
