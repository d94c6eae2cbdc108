"""The time zone of whoever reads what is being worded. A browser's may not be the machine's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from zoneinfo import ZoneInfo

_ZONE: ContextVar[ZoneInfo | None] = ContextVar("zone", default=None)


def zone() -> ZoneInfo | None:
    """Return the reader's zone. None is the machine's."""
    return _ZONE.get()


def local(moment: datetime) -> datetime:
    """Return the moment as the reader's clock shows it."""
    return moment.astimezone(zone())


@contextmanager
def in_zone(chosen: ZoneInfo | None) -> Iterator[None]:
    """Have times worded, and read, in this zone within the block."""
    before = _ZONE.set(chosen)
    try:
        yield
    finally:
        _ZONE.reset(before)
