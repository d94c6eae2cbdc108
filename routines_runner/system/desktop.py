"""Desktop notifications. Apprise's own need libraries that an isolated install lacks."""

import html
import os
import shutil
import subprocess
import sys

from routines_runner.errors import RoutinesError

_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"


def has_desktop() -> bool:
    if sys.platform == "darwin":
        return True
    screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(screen and shutil.which("notify-send"))


def show_notification(title: str, body: str) -> None:
    if sys.platform == "darwin":
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        argv = ["notify-send", "--app-name=routines", "--", title, html.escape(body, quote=False)]
    try:
        subprocess.run(argv, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise RoutinesError(f"{argv[0]} could not show it") from error
