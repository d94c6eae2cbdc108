"""Send a message to a channel, append one to a digest, or ping the heartbeat."""

import os
from collections.abc import Mapping
from datetime import datetime

from routines_runner.errors import RoutinesError
from routines_runner.messages import desktop, online
from routines_runner.models.project import REPORTS_FOLDER, Project
from routines_runner.settings import DESKTOP, Settings
from routines_runner.system import clock
from routines_runner.system.files import make_ignored_folder
from routines_runner.system.hiding import hidden
from routines_runner.system.leaving import Audience, leaving


def alert_channels(settings: Settings, env: Mapping[str, str] = os.environ) -> tuple[str, ...]:
    if settings.alerts is not None:
        return settings.alerts
    return (DESKTOP,) if desktop.is_there(env) else ()


def send(
    settings: Settings, channel: str, title: str, body: str, env: Mapping[str, str] = os.environ
) -> None:
    """Send a message to a channel. `env` says which desktop is meant."""
    if not settings.has_channel(channel):
        raise RoutinesError(f"there is no channel '{channel}'; add it to [channels] in config.toml")
    title = leaving(title, Audience.HEADING)
    body = leaving(body, Audience.CHAT)
    if channel in settings.channels:
        online.make(online.Notification(channel, settings.channels[channel], title, body))
    else:
        desktop.show(title, body[:1000], env)


def ping(url: str) -> None:
    online.make(online.Heartbeat(url))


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
