"""Run a command with a terminal as its output."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support.repo import ROUTINES


def on_a_terminal(repo, *arguments, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "120", **env}
    with subprocess.Popen([*ROUTINES, *arguments], cwd=repo.root, stdout=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()
