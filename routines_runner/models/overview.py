"""How a routine stands, as lists and pages show it."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from routines_runner.cadence.model import Cadence
from routines_runner.cadence.words import brief
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch


class State(StrEnum):
    ON = "on"
    OFF = "off"
    HELD = "held"  # on, but its automatic runs do not start
    INVALID = "invalid"


class Overview(Struct, frozen=True, kw_only=True):
    name: str
    file: str | None
    routine: Routine | None
    switch: Switch | None
    state: State
    reason: str | None
    last_run: Run | None
    next_run: datetime | None
    problems: list[str]

    @property
    def enabled(self) -> bool:
        return bool(self.switch and self.switch.enabled)

    @property
    def is_gated(self) -> bool:
        """Whether its due times are only checks for work."""
        return bool(self.routine and (self.routine.gate or self.routine.for_each))

    @property
    def triggers(self) -> Triggers | None:
        """Those that are armed, or else those that `enable` would arm."""
        if self.switch and self.switch.enabled:
            return self.switch.armed
        return self.routine.triggers if self.routine else None

    @property
    def cadence(self) -> Cadence | None:
        return self.triggers.cadence if self.triggers else None

    @property
    def cadence_text(self) -> str:
        triggers = self.triggers
        if triggers is None:
            return ""
        if triggers.cadence.on_demand and not triggers.events and self.next_run:
            return "later, once"
        clock = [] if triggers.cadence.on_demand and triggers.events else [brief(triggers.cadence)]
        return "; ".join([*clock, *triggers.events])
