"""The files through which an attempt is found, stopped and recovered."""

import signal
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from routines_runner.models.fleet import Handover
from routines_runner.models.outcomes import Outcome, Reason, cancelled, failed
from routines_runner.models.plan import RunResult, Stop, Usage
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.system import locks, paths
from routines_runner.system.files import remove_tree, write_atomically
from routines_runner.system.hiding import sealed

Record = TypeVar("Record")

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_SHUTDOWN = "Its supervisor was told to stop, as at a shutdown."


class JsonFile(Generic[Record]):
    def __init__(self, path: Path, model: type[Record]) -> None:
        self._path = path
        self._model = model

    def write(self, record: Record) -> None:
        write_atomically(self._path, msgspec.json.encode(sealed(record)), durable=True)

    def read(self) -> Record | None:
        if not self._path.exists():
            return None
        return msgspec.json.decode(self._path.read_bytes(), type=self._model)


class AttemptFolder:
    def __init__(self, run: Run, area: str = "attempts") -> None:
        self.name = f"{run.id}-{run.attempts}"
        self.path = paths.state_dir() / area / self.name
        self._signalled: str | None = None
        # Once it is written, the attempt is the fleet's, whether or not its lock is held.
        self.handover = JsonFile(self.path / "handover.json", Handover)
        self.work = JsonFile(self.path / "work.json", Work)  # the worktree is worth saving
        self.saved = JsonFile(self.path / "saved.json", Work)  # it must not be saved again
        self.usage = JsonFile(self.path / "usage.json", Usage)  # it counts even after a crash
        self.result = JsonFile(self.path / "result.json", RunResult)
        self.put_off = JsonFile(self.path / "put_off.json", str)  # why it could not begin

    def try_lock(self) -> FileIO | None:
        """Take the attempt's lock, if it is free. Whoever holds it looks after the attempt."""
        paths.state_folder(self.path.parent.name)
        self.path.mkdir(exist_ok=True)
        return locks.try_lock(self.path / "lock")

    def is_attended(self) -> bool:
        return locks.is_locked(self.path / "lock")

    def ask_to_cancel(self) -> None:
        """Leave a file that cancels the attempt. A signal might reach a reused process id."""
        self.path.mkdir(exist_ok=True)
        (self.path / "cancel").touch()

    def note_signal(self, cause: str) -> None:
        self._signalled = cause

    def catch_signals(self) -> None:
        """Let a signal to this process stop the attempt in good order."""
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: self.note_signal(_SHUTDOWN))

    @property
    def is_signalled(self) -> bool:
        return self._signalled is not None

    def interruption(self) -> Outcome | None:
        if (self.path / "cancel").exists():
            return cancelled(None, "Cancelled while it ran.")
        if self._signalled:
            return failed(Reason.INTERRUPTED, self._signalled)
        return None

    def stop_if_interrupted(self) -> None:
        if outcome := self.interruption():
            raise Stop(outcome)

    def note_dispatch(self) -> bool:
        """Record that the attempt is being sent to its worker. True the first time only."""
        first = not (self.path / "dispatched").exists()
        JsonFile(self.path / "dispatched", bool).write(True)
        return first

    def note_log_size(self, size: int) -> int:
        """Record how long the log is when the attempt is first settled. Return what is recorded."""
        file = self.path / "log_size"
        recorded = file.read_bytes() if file.exists() else b""
        if recorded.isdigit():  # a power cut may have left it empty
            return int(recorded)
        write_atomically(file, str(size).encode())
        return size

    def remove(self) -> None:
        remove_tree(self.path)
