"""Sending to the outside: messages through Apprise, and the heartbeat."""

from routines_runner.errors import RoutinesError
from routines_runner.settings import DESKTOP, Settings
from routines_runner.system import desktop

_HEARTBEAT_SECONDS = 10


def alert_channels(settings: Settings) -> tuple[str, ...]:
    if settings.alerts is not None:
        return settings.alerts
    return (DESKTOP,) if desktop.has_desktop() else ()


def send(settings: Settings, channel: str, title: str, body: str) -> None:
    """Errors never show a channel's address, since it holds a token."""
    if not settings.has_channel(channel):
        raise RoutinesError(f"there is no channel '{channel}'; add it to [channels] in config.toml")
    if channel not in settings.channels:
        desktop.show_notification(title, body[:1000])
        return
    import apprise

    service = apprise.Apprise()
    if not service.add(settings.channels[channel]):
        raise RoutinesError(f"the channel '{channel}' in config.toml is not an Apprise address")
    if not service.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT):
        raise RoutinesError(f"'{channel}' did not take the message; check its address and network")


def ping(url: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        urlopen(url, timeout=_HEARTBEAT_SECONDS).close()
    except (OSError, HTTPException, ValueError) as error:
        raise RoutinesError(f"`heartbeat_url` did not answer ({type(error).__name__})") from error
