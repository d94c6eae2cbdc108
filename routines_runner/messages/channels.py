"""Send a message through Apprise, append one to a digest, or ping the heartbeat."""

import html
import logging
import os
import shutil
import subprocess
from datetime import datetime
from typing import TYPE_CHECKING

from routines_runner.errors import RoutinesError
from routines_runner.messages import failures
from routines_runner.models.project import REPORTS_FOLDER, Project
from routines_runner.settings import DESKTOP, Settings
from routines_runner.system import clock, platform
from routines_runner.system.files import make_ignored_folder
from routines_runner.system.hiding import hidden
from routines_runner.system.leaving import Audience, leaving
from routines_runner.system.platform import Notifier

if TYPE_CHECKING:
    from apprise import NotifyBase

_HEARTBEAT_SECONDS = 10
_MOST_PARTS = 5  # roughly, since each also has the title
_CUT = "\n[Cut here; `routines logs` has the rest.]"
_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"


def alert_channels(settings: Settings) -> tuple[str, ...]:
    if settings.alerts is not None:
        return settings.alerts
    return (DESKTOP,) if _has_desktop() else ()


def send(settings: Settings, channel: str, title: str, body: str) -> None:
    """Send a message to a channel. No error shows the channel's address, which holds a token."""
    if not settings.has_channel(channel):
        raise RoutinesError(f"there is no channel '{channel}'; add it to [channels] in config.toml")
    title = leaving(title, Audience.HEADING)
    body = leaving(body, Audience.CHAT)
    if channel not in settings.channels:
        _show_on_desktop(title, body[:1000])
        return
    import apprise

    # Its log tells how a message failed. It can hold the address, so nothing else may see it.
    apprise.logger.setLevel(logging.DEBUG)
    apprise.logger.propagate = False
    service = apprise.Apprise()
    if not service.add(settings.channels[channel]):
        raise RoutinesError(f"the channel '{channel}' in config.toml is not an Apprise address")
    if "overflow=" not in settings.channels[channel]:
        body = _fitted(service[0], body)
    text = apprise.NotifyFormat.TEXT
    with service.notify(body, title, body_format=text, log_level=logging.DEBUG) as result:
        if not result:
            log = [entry for of_service in result.results for entry in of_service.logs()]
            raise failures.of_apprise(channel, log)


def _fitted(service: "NotifyBase", body: str) -> str:
    """Have a service with a limit split the text, and cut what would take too many parts."""
    from apprise import NotifyBase, OverflowMode

    if service.body_maxlen == NotifyBase.body_maxlen:  # it states none, as with mail
        return body
    service.overflow_mode = OverflowMode.SPLIT
    room = service.body_maxlen * _MOST_PARTS
    return body if len(body) <= room else body[: room - len(_CUT)] + _CUT


def ping(url: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        urlopen(url, timeout=_HEARTBEAT_SECONDS).close()
    except (OSError, HTTPException, ValueError) as error:
        raise RoutinesError(f"`heartbeat_url` did not answer ({type(error).__name__})") from error


def append_to_digest(project: Project, name: str, title: str, text: str, at: datetime) -> None:
    folder = project.root / REPORTS_FOLDER  # the root is a real path, and this must stay one
    file = (folder / name).resolve()
    if folder not in file.parents:
        raise RoutinesError(f"`output: {name}` leads outside {REPORTS_FOLDER}; remove the link")
    make_ignored_folder(folder)
    file.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(file, flags, 0o666), "w", encoding="utf-8") as digest:
        digest.write(f"## {clock.iso(at)} {title}\n\n{hidden(text)}\n\n")


def _has_desktop() -> bool:
    if platform.current().notifier is Notifier.OSASCRIPT:
        return True
    screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(screen and shutil.which("notify-send"))


def _show_on_desktop(title: str, body: str) -> None:
    """Show a notification. Apprise's own need libraries that an isolated install lacks."""
    if platform.current().notifier is Notifier.OSASCRIPT:
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        argv = ["notify-send", "--app-name=routines", "--", title, html.escape(body, quote=False)]
    try:
        subprocess.run(argv, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise RoutinesError(f"{argv[0]} could not show it") from error
