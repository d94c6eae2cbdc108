"""What `enable` would find: the file to follow, the last options, and what it would newly allow."""

import shlex
from contextlib import suppress

from msgspec import Struct, json

from routines_runner.cadence.durations import format_duration
from routines_runner.definition.grants import excess, grant_for
from routines_runner.definition.loading import Definition
from routines_runner.errors import RoutinesError
from routines_runner.models.routine import Routine
from routines_runner.models.switch import Switch
from routines_runner.store.context import Context
from routines_runner.system.text import hashed
from routines_runner.team import membership


class Options(Struct, frozen=True):
    frequency: str | None = None
    pin: bool = False
    standby: float | None = None

    def without(self, given: "Options") -> "Options":
        return Options(
            self.frequency if given.frequency is None else None,
            self.pin and not given.pin,
            self.standby if given.standby is None else None,
        )

    def completed_by(self, last: "Options") -> "Options":
        return Options(
            last.frequency if self.frequency is None else self.frequency,
            self.pin or last.pin,
            last.standby if self.standby is None else self.standby,
        )

    def __str__(self) -> str:
        words = ["--frequency", self.frequency] if self.frequency else []
        words += ["--pin"] if self.pin else []
        words += ["--standby", format_duration(self.standby)] if self.standby else []
        return shlex.join(words)


def last_options(ctx: Context, routine: Routine) -> Options:
    """Return the last options. `--frequency` lapses with its time, or an edit of the cadence."""
    switch = ctx.switch(routine.name)
    if switch is None:
        return Options()
    pin = bool(switch.allowed.pin)
    if routine.shared:
        return Options(pin=pin, standby=switch.standby)
    once = switch.armed.cadence.once
    has_passed = once is not None and once <= ctx.now
    is_edited = routine.triggers.cadence.text != switch.declared.cadence.text
    if has_passed or is_edited:
        return Options(pin=pin)
    return Options(switch.frequency, pin)


def version_of(routine: Routine) -> str:
    """Return a value that changes with the file, its bases and the defaults that give it power."""
    return hashed(json.encode(grant_for(routine), order="sorted").decode())[:16]


def growth(switch: Switch | None, routine: Routine) -> list[str]:
    """Return each way in which the routine's powers have grown since it was last enabled."""
    if switch is None:
        return []
    more = excess(switch.allowed, routine)
    # It holds no run, as the old triggers stay armed. But it says whose code an agent may be given.
    if routine.triggers.github not in (None, switch.declared.github):
        more.append("github changes")
    return more


def has_nothing_to_enable(ctx: Context, routine: Routine) -> bool:
    """Say whether `enable` would find no cadence or trigger, even with the last options."""
    if last_options(ctx, routine).frequency:
        return False
    token = ctx.store.tokens.of_routine(ctx.project.id, routine.name)
    return routine.triggers.is_on_demand(has_token=token is not None)


def offered(ctx: Context, name: str) -> Definition | None:
    """Return the copy that `enable` would switch on, as far as is known without the network."""
    with suppress(RoutinesError):  # `enable` says what is wrong
        return membership.definition_to_enable(ctx, name, fetch=False)
    return None
