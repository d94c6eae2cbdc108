"""Try whether alerts reach a person.

Only the desktop is tried unasked. A channel may page someone, or be read by a whole team.
"""

from datetime import datetime

from msgspec.structs import replace

from routines_runner.daemon import environment
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.messages import channels
from routines_runner.operations.authority import require_a_person
from routines_runner.settings import DESKTOP, Settings
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.views.alerts import (
    CONFIRM,
    AlertTest,
    channels_of_daemon,
    latest_tests,
    standing,
)

_TITLE = "A test of routines' alerts"


def try_all(store: Store, settings: Settings, now: datetime) -> None:
    require_a_person(store, "send a test alert")
    for channel in channels_of_daemon(settings):
        _try(store, settings, channel, now)


def try_desktop_once(store: Store, settings: Settings, now: datetime) -> list[str]:
    """Send it a test if it has never had one, and say what to do about that."""
    if DESKTOP in latest_tests(store):
        return []
    return try_desktop_until_seen(store, settings, now)


def try_desktop_until_seen(store: Store, settings: Settings, now: datetime) -> list[str]:
    """Send it a test unless a person has seen one, and say what to do about that."""
    last = latest_tests(store).get(DESKTOP)
    if last and last.was_seen:
        return []
    if DESKTOP in settings.channels or DESKTOP not in channels_of_daemon(settings):
        return []
    _try(store, settings, DESKTOP, now)
    return [f"Alerts {standing(store, settings, DESKTOP).sentence}."]


def confirm_seen(store: Store) -> None:
    require_a_person(store, "confirm an alert")
    last = latest_tests(store).get(DESKTOP)
    if last is None or last.error:
        raise UsageError("no test has reached the desktop; run `routines doctor --test-alerts`")
    _record(store, DESKTOP, replace(last, was_seen=True))


def _try(store: Store, settings: Settings, channel: str, now: datetime) -> None:
    body = f"If you can read this, run: {CONFIRM}"
    if channel in settings.channels:
        body = "Nothing is wrong. Alerts will arrive here."
    try:
        channels.send(settings, channel, _TITLE, body, environment.of_daemon())
    except RoutinesError as error:
        _record(store, channel, AlertTest(now, str(error)))
    else:
        _record(store, channel, AlertTest(now))


def _record(store: Store, channel: str, test: AlertTest) -> None:
    with store.transaction():
        store.key_values.set(StateKey.ALERT_TESTS, latest_tests(store) | {channel: test})
