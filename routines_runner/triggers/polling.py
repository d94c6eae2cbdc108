"""What the triggers that compare with a stored mark have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar

from routines_runner.context import Context
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import queue_event
from routines_runner.store.tables import Mark


def runs_since(ctx: Context, since: datetime) -> Iterator[tuple[Run, Routine]]:
    """The project's runs that were under way then or later: the suspects for a change."""
    for run in ctx.store.runs.under_way_since(ctx.project.id, since):
        definition = ctx.library.copy_for(run.trigger, run.routine)
        if definition and definition.routine:
            yield run, definition.routine


class Poller(ABC):
    key: ClassVar[str]  # of the routine file
    trigger: ClassVar[Trigger]
    mark: ClassVar[Mark]
    next_poll_at = 0.0  # on the monotonic clock

    @abstractmethod
    def baseline(self, ctx: Context, switch: Switch) -> object:
        """Return the mark for `enable` to store, so that only later changes fire."""

    @abstractmethod
    def poll(self, ctx: Context, switch: Switch) -> None: ...

    def advance(self, ctx: Context, switch: Switch, seen: object, request: Request | None) -> None:
        """Store the mark and queue the run together, unless the switch has changed meanwhile."""
        with ctx.store.transaction():
            current = ctx.enabled_switch(switch.routine)
            if current and current.enabled_at == switch.enabled_at:
                ctx.store.marks.set(self.mark, seen, switch)
                if request:
                    queue_event(ctx, switch, self.trigger, new_run_id(), request)
