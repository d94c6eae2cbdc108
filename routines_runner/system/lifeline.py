"""End a process group if this process dies, however it does."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from routines_runner.system.processes import note_session

# Its input closes without a line only if the writer has died.
_SCRIPT = 'read -r line || kill -s TERM -- "-$1"'


@contextmanager
def lifeline(group: int) -> Iterator[None]:
    """Have a small shell send SIGTERM to the group if this process dies inside the block."""
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, "lifeline", str(group)],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    note_session(watcher.pid)
    try:
        yield
    finally:
        watcher.communicate(b"\n")
