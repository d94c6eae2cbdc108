"""The browser's time zone, which `early.js` puts in a cookie. A request is answered in it."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from routines_runner.cadence.parse import machine_zone
from routines_runner.system import clock, reader

_COOKIE = "routines-zone"


class InTheBrowsersZone:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with reader.in_zone(_zone_of(Request(scope))):
            await self._app(scope, receive, send)


def name() -> str:
    """Return the name of the zone that the page's times are in."""
    if zone := reader.zone():
        return zone.key
    try:
        return machine_zone()
    except ValueError:
        return f"{clock.now().astimezone():%Z}"


def log_time(written: str, day: date) -> str:
    """Return the time of a log's line, which is written by the machine's clock, for the reader."""
    try:
        moment = datetime.combine(day, time.fromisoformat(written))
    except ValueError:  # a log's header and footer have none
        return written
    return f"{reader.local(moment):%H:%M:%S}"


def _zone_of(request: Request) -> ZoneInfo | None:
    try:
        return ZoneInfo(request.cookies.get(_COOKIE, ""))
    except (LookupError, ValueError, OSError):
        return None
