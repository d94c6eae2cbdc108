"""Show a notification on the desktop. Apprise's own need libraries that an isolated install lacks.

A notifier's exit code does not say that anything was shown, as the desktop may drop it.
"""

import html
import shutil
import subprocess
from collections.abc import Mapping

from routines_runner.errors import RoutinesError
from routines_runner.system import platform
from routines_runner.system.platform import Notifier

_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"
_HOW_TO_ALLOW = {
    Notifier.NOTIFY_SEND: "check your desktop's settings for notifications",
    # macOS files them under Script Editor, and only that application makes it ask.
    Notifier.OSASCRIPT: (
        'open Script Editor, run `display notification "test"` there, and allow its notifications'
    ),
}


def is_there(env: Mapping[str, str]) -> bool:
    """Whether a process with that environment has a desktop to notify."""
    if platform.current().notifier is Notifier.OSASCRIPT:
        return bool(shutil.which("osascript", path=env.get("PATH")))
    screen = env.get("DISPLAY") or env.get("WAYLAND_DISPLAY")
    return bool(screen and shutil.which("notify-send", path=env.get("PATH")))


def show(title: str, body: str, env: Mapping[str, str]) -> None:
    if platform.current().notifier is Notifier.OSASCRIPT:
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        argv = ["notify-send", "--app-name=routines", "--", title, html.escape(body, quote=False)]
    try:
        subprocess.run(argv, env=env, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise RoutinesError(f"{argv[0]} could not show it") from error


def how_to_allow() -> str:
    return _HOW_TO_ALLOW[platform.current().notifier]
