"""Say what is known of whether alerts reach a person.

A service answers whether it took a message. Only a person can tell that a desktop showed one.
"""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from routines_runner.daemon import environment
from routines_runner.messages import channels, desktop
from routines_runner.settings import Settings
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock

CONFIRM = "routines doctor --saw-alert"
_SEND_A_TEST = "`routines doctor --test-alerts`"


class AlertTest(Struct, frozen=True):
    """The latest test of a channel."""

    at: datetime
    error: str | None = None
    was_seen: bool = False


class Standing(NamedTuple):
    sentence: str  # it follows the word "alerts"
    is_proven: bool = False
    is_broken: bool = False


def latest_tests(store: Store) -> dict[str, AlertTest]:
    return store.key_values.get(StateKey.ALERT_TESTS, dict[str, AlertTest]) or {}


def channels_of_daemon(settings: Settings) -> tuple[str, ...]:
    """Return where the daemon sends alerts. It may lack the desktop that this shell has."""
    return channels.alert_channels(settings, environment.of_daemon())


def standing(store: Store, settings: Settings, channel: str) -> Standing:
    test = latest_tests(store).get(channel)
    if channel not in settings.channels:
        return _of_desktop(test)
    if test and test.error:
        fix = f"Run {_SEND_A_TEST} once that is mended"
        return Standing(f"to {channel} failed a test: {test.error}. {fix}", is_broken=True)
    if test or store.messages.last_taken_by(channel):
        return Standing(f"go to {channel}, which has taken a message", is_proven=True)
    return Standing(f"go to {channel}, which is untried; {_SEND_A_TEST} sends one")


def _of_desktop(test: AlertTest | None) -> Standing:
    if test is None:
        return Standing(f"go to the desktop, which is untried; {_SEND_A_TEST} sends one")
    when = clock.stamp(test.at)
    if test.error:
        return Standing(f"do not reach the desktop: {test.error}; {desktop.how_to_allow()}")
    if test.was_seen:
        return Standing(f"go to the desktop, where you saw the test of {when}", is_proven=True)
    return Standing(
        f"go to the desktop, which may hide them. If you saw the test of {when}, run `{CONFIRM}`. "
        f"If not, {desktop.how_to_allow()}, then run {_SEND_A_TEST}"
    )
