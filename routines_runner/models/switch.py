"""What `enable` stores."""

from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from routines_runner.cadence.durations import format_duration
from routines_runner.errors import command
from routines_runner.models.grant import Grant
from routines_runner.models.routine import Shares, Triggers
from routines_runner.models.steps import Action, Step


class OffReason(StrEnum):
    DISABLED = "disabled"
    TOO_MANY_FAILURES = "too-many-failures"
    COMPLETED = "completed"
    MOVED = "moved"  # its repository was, while it was on


class Loop(Struct, frozen=True):
    """What makes a generated routine a loop."""

    expires_at: datetime
    max_runs: int | None = None
    session_id: str | None = None


class Switch(Struct, frozen=True, kw_only=True):
    project: str
    routine: str
    enabled: bool = True
    reason: OffReason | None = None
    enabled_at: datetime
    next_due: datetime | None = None
    strikes: int = 0
    runs_made: int = 0  # towards `max_runs`
    armed: Triggers
    declared: Triggers  # what the file said then, to tell when it has changed since
    allowed: Grant
    search_path: str
    loop: Loop | None = None
    runaway: bool = False  # its events came too fast, so its runs wait for a person
    upstream: str | None = None  # such as `origin/main`, if it follows the remote
    standby: float = 0  # how long it leaves a run to the rest of the team

    @property
    def shares_answers(self) -> bool:
        return self.shared and self.allowed.values.get("shared") == Shares.ANSWERS

    @property
    def shared(self) -> bool:
        return bool(self.allowed.values.get("shared"))

    @property
    def is_wanted(self) -> bool:
        """Whether it is on, or would be if its repository had not moved."""
        return self.enabled or self.reason is OffReason.MOVED

    @property
    def next_turn(self) -> datetime | None:
        """When this machine acts on the next due time."""
        if self.next_due is None:
            return None
        return self.next_due + timedelta(seconds=self.standby)

    def is_spent(self, now: datetime) -> bool:
        """Whether it has done all that it was set to do, or is a loop whose time is up."""
        if self.reason is OffReason.COMPLETED:
            return True
        return self.loop is not None and self.loop.expires_at <= now

    @property
    def frequency(self) -> str | None:
        """What `--frequency` armed in place of the file's cadence."""
        cadence = self.armed.cadence.text
        return cadence if cadence != self.declared.cadence.text else None

    def enabling(self, situation: str, advice: str, *, same_cadence: bool = True) -> Step:
        """Return the step of enabling it again, with the options that it was enabled with."""
        options = []
        if same_cadence and self.frequency:
            options += ["--frequency", self.frequency]
        if self.standby:
            options += ["--standby", format_duration(self.standby)]
        if self.allowed.pin:
            options.append("--pin")
        return Step(
            situation,
            advice,
            Action.ENABLE,
            name=self.routine,
            options=tuple(options),
            project=self.project,
        )

    def enable_again(self) -> str:
        """Return the command for `enabling`, for a text that only a terminal or an alert shows."""
        return self.enabling("", "").command

    def about_runaway(self) -> Step:
        situation = (
            "More events started it in one hour than `max_events_per_hour` in config.toml allows, "
            "so its runs now wait for approval"
        )
        advice = (
            f"See what fired it with {command('history', self.routine)}; stop that or raise the "
            "limit, then run {}. That starts the waiting runs, unless "
            f"{command('cancel', self.routine)} has dropped them"
        )
        return self.enabling(situation, advice)
