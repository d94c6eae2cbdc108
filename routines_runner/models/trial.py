"""What a try is asked to do. It carries its own routine, so no file is read when it starts."""

from datetime import datetime

from msgspec import Struct

from routines_runner.models.routine import Routine
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Start


class Original(Struct, frozen=True):
    """The run that a replay is like."""

    id: str
    trigger: Trigger
    due_at: datetime
    started_at: datetime


class Trial(Struct, frozen=True, omit_defaults=True):
    routine: Routine  # with the overrides, and always with a worktree
    origin: str  # which text that came from
    is_unsaved: bool = False  # that text is the editor's
    of_checkout: bool = False  # its real runs have no worktree
    fills_cache: bool = False  # its `setup` is just what a scheduled run would do
    like: Original | None = None
    merge: Start | None = None  # what `accept` would make, if that is what it tests
    budget: float | None = None  # for all the tries that were started together
    enough: float = 0  # the share of that which should let one of them finish
    remarks: tuple[str, ...] = ()  # how it differs from the run that it is like
