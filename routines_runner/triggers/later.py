"""Queue a run for a time that a person chose."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from routines_runner.cadence.parse import machine_zone
from routines_runner.cadence.spoken import parse_spoken
from routines_runner.definition.grants import grant_for
from routines_runner.errors import UsageError
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import QUEUE_LIMIT, enqueue, new_run, room_in_queue
from routines_runner.store.context import Context
from routines_runner.system import clock, reader
from routines_runner.system.environment import lasting_path
from routines_runner.system.text import one_line

_LONGEST_WHEN = 200
_FARTHEST = timedelta(days=3650)


def queue_later(ctx: Context, routine: Routine, request: Request, at: datetime) -> Run:
    request = replace(request, search_path=lasting_path(), allowed=grant_for(routine))
    run = new_run(ctx, routine.name, Trigger.LATER, new_run_id(), at, request)
    with ctx.store.transaction():
        if room_in_queue(ctx, routine.name) <= 0:
            raise UsageError(f"{routine.name} has {QUEUE_LIMIT} runs queued; cancel some first")
        enqueue(ctx, run)
    return run


def parse_when(text: str, now: datetime, zone: str | None = None) -> datetime:
    """Read a time to come, as people say it. The zone is the reader's, unless one is given."""
    try:
        zone = zone or _readers_zone()
    except ValueError:
        raise UsageError("this machine's time zone has no IANA name; set TZ to one") from None
    if len(text) > _LONGEST_WHEN:
        raise UsageError(
            f"a time may have {_LONGEST_WHEN} characters at most; write one like 'in 2h'"
        )
    text = one_line(text)
    try:
        moment = parse_spoken(text, now, zone)
    except ValueError as error:
        raise UsageError(f"'{text}' {error}") from None
    if moment - now > _FARTHEST:
        raise UsageError(f"'{text}' means {clock.stamp(moment)}, which is over 10 years away")
    if moment <= now:
        raise UsageError(f"'{text}' means {clock.stamp(moment)}, which has passed")
    return moment


def _readers_zone() -> str:
    zone = reader.zone()
    return zone.key if zone else machine_zone()
