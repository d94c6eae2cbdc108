"""The files through which an attempt is found, stopped and recovered."""

import signal
from io import FileIO
from pathlib import Path
from typing import TypeVar

import msgspec

from routines_runner.models.fleet import Handover
from routines_runner.models.plan import RunResult, Usage
from routines_runner.models.runs import Outcome, Reason, Run, cancelled, failed
from routines_runner.models.work import Work
from routines_runner.system import locks, paths
from routines_runner.system.files import remove_tree, write_atomically

Record = TypeVar("Record")


class AttemptFolder:
    def __init__(self, run: Run, area: str = "attempts") -> None:
        self.name = f"{run.id}-{run.attempts}"
        self.path = paths.state_dir() / area / self.name
        self._signalled: str | None = None

    def try_lock(self) -> FileIO | None:
        """Whoever holds this lock looks after the attempt."""
        paths.state_folder(self.path.parent.name)
        self.path.mkdir(exist_ok=True)
        return locks.try_lock(self.path / "lock")

    def is_attended(self) -> bool:
        return locks.is_locked(self.path / "lock")

    def ask_to_cancel(self) -> None:
        """A file and not a signal, since a process id can come to mean another process."""
        self.path.mkdir(exist_ok=True)
        (self.path / "cancel").touch()

    def note_signal(
        self, cause: str = "Its supervisor was told to stop, as at a shutdown."
    ) -> None:
        self._signalled = cause

    def catch_signals(self) -> None:
        """A signal to this process then stops the attempt in good order."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self.note_signal())

    def interruption(self) -> Outcome | None:
        if (self.path / "cancel").exists():
            return cancelled(None, "Cancelled while it ran.")
        return failed(Reason.INTERRUPTED, self._signalled) if self._signalled else None

    def write_handover(self, handover: Handover) -> None:
        """Says that the attempt is the fleet's from here on, whether or not its lock is held."""
        self._write("handover.json", handover)

    def read_handover(self) -> Handover | None:
        return _read(self.path / "handover.json", Handover)

    def note_dispatch(self) -> bool:
        """True the first time only."""
        first = not (self.path / "dispatched").exists()
        self._write("dispatched", True)
        return first

    def write_work(self, work: Work) -> None:
        """Says that the worktree is whole, and so worth saving after a crash."""
        self._write("work.json", work)

    def read_work(self) -> Work | None:
        return _read(self.path / "work.json", Work)

    def write_saved(self, work: Work) -> None:
        """Says that it is saved, so that a half-removed folder is not saved over that."""
        self._write("saved.json", work)

    def read_saved(self) -> Work | None:
        return _read(self.path / "saved.json", Work)

    def write_usage(self, usage: Usage) -> None:
        """What was spent counts, whatever becomes of the attempt after that."""
        self._write("usage.json", usage)

    def read_usage(self) -> Usage | None:
        return _read(self.path / "usage.json", Usage)

    def write_result(self, result: RunResult) -> None:
        self._write("result.json", result)

    def read_result(self) -> RunResult | None:
        return _read(self.path / "result.json", RunResult)

    def remove(self) -> None:
        remove_tree(self.path)

    def _write(self, name: str, record: object) -> None:
        write_atomically(self.path / name, msgspec.json.encode(record), durable=True)


def _read(file: Path, kind: type[Record]) -> Record | None:
    return msgspec.json.decode(file.read_bytes(), type=kind) if file.exists() else None
