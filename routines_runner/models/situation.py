"""What a run was given, apart from its request. It is recorded so that it can be given again."""

from datetime import datetime

from msgspec import Struct

from routines_runner.models.plan import Memory
from routines_runner.models.work import Start


class Situation(Struct, frozen=True, omit_defaults=True):
    start: Start | None = None  # None if it ran in the checkout
    memory: Memory = Memory()
    last_success_at: datetime | None = None
    had_verify: bool = False
