"""The turn to renew a login, which one run has at a time."""

import os
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from routines_runner.system import paths
from routines_runner.system.locks import try_lock

_LONGEST_TURN = 30
_ABANDONED_AFTER = 60  # Claude Code touches its lock every few seconds


class Turn:
    """It is the runner's lock and, for a renewal in a sandbox, also the engine's own.

    Inside, the engine takes its lock in a home folder that nobody else sees. So the runner takes
    the real one for it, which the owner's sessions and unsandboxed runs wait for.
    """

    def __init__(self, engine: str, engines_lock: Path | None) -> None:
        self._file = paths.state_folder("logins") / f"{engine}.lock"
        self._engines_lock = engines_lock
        self._held: FileIO | None = None
        self._ends = 0.0
        self._made: Path | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None

    @property
    def has_run_out(self) -> bool:
        return time.monotonic() > self._ends

    def take(self) -> bool:
        """Take it, or keep it for longer. Return False if another run has it."""
        self._held = self._held or try_lock(self._file)
        self._ends = time.monotonic() + _LONGEST_TURN
        return self.is_held

    def take_engines_lock(self) -> bool:
        """Return False if an engine outside is renewing the login now."""
        lock = self._engines_lock
        if lock is None:
            return True
        try:
            if lock != self._made:
                _remove_if_abandoned(lock)
                lock.mkdir()
                self._made = lock
            os.utime(lock)
        except FileExistsError:
            return False
        except OSError:  # so no engine can take it either
            pass
        return True

    def end(self) -> None:
        if self._made:
            with suppress(OSError):
                self._made.rmdir()
        self._made = None
        if self._held:
            self._held.close()
        self._held = None


def _remove_if_abandoned(lock: Path) -> None:
    with suppress(FileNotFoundError):
        if time.time() - lock.stat().st_mtime > _ABANDONED_AFTER:
            lock.rmdir()
