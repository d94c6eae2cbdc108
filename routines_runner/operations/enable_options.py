"""The options of `enable` that a switch remembers."""

import shlex

from msgspec import Struct

from routines_runner.cadence.durations import format_duration
from routines_runner.models.routine import Routine
from routines_runner.store.context import Context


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

    def __str__(self) -> str:
        words = ["--frequency", self.frequency] if self.frequency else []
        words += ["--pin"] if self.pin else []
        words += ["--standby", format_duration(self.standby)] if self.standby else []
        return shlex.join(words)


def last_options(ctx: Context, routine: Routine) -> Options:
    """`--frequency` lapses when its time has passed, or when the file's cadence is edited."""
    switch = ctx.switch(routine.name)
    if switch is None:
        return Options()
    once = switch.armed.cadence.once
    is_edited = routine.triggers.cadence.text != switch.declared.cadence.text
    has_lapsed = is_edited or routine.shared or (once and once <= ctx.now)
    standby = switch.standby if routine.shared else None
    return Options(None if has_lapsed else switch.frequency, bool(switch.allowed.pin), standby)
