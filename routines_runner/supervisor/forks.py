"""The fork server. It has one thread and never opens the store, which makes it safe to fork.

A fork costs more than a short run does, so a supervisor whose run was short waits for another.
"""

import gc
import os
import select
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from typing import NoReturn

import msgspec

from routines_runner.errors import RoutinesError
from routines_runner.models.holds import Hold
from routines_runner.models.plan import RunPlan, RunResult, Usage
from routines_runner.models.records import Message
from routines_runner.models.runs import new_run_id
from routines_runner.models.switch import Switch
from routines_runner.run.folder import STOP_SIGNALS
from routines_runner.store.state import Store
from routines_runner.supervisor.supervise import supervise
from routines_runner.system import processes

_STORED = tuple[RunPlan, RunResult, Switch, Hold, Message, Usage]
_ID_BYTES = len(new_run_id())
_SHORT_SECONDS = 5
_MOST_RUNS = 100
_IDLE_SECONDS = 10


def serve(line: socket.socket, *, ahead: bool = False) -> None:
    """Start a supervisor for each run that is sent. With `ahead`, the first gets ready at once."""
    import psutil  # noqa: F401  (every supervisor needs it, so it is loaded before the fork)

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    msgspec.json.Decoder(_STORED)  # reads the models' annotations, once for all
    gc.freeze()  # or each child's collector would copy every shared page
    pool = _Pool(line)
    if ahead:
        pool.add(warm_up=True)
    while pool.hand_out_next():
        pool.dismiss_idle()


class _Pool:
    """The lines to the supervisors. One leaves when it is idle and its line is closed."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._busy: set[socket.socket] = set()
        self._idle: dict[socket.socket, float] = {}  # since when, the latest last

    def add(self, *, warm_up: bool = False) -> None:
        ours, theirs = socket.socketpair()
        if os.fork() == 0:
            for line in (self._line, ours, *self._busy, *self._idle):
                line.close()
            _become_supervisor(theirs, warm_up=warm_up)
        theirs.close()
        self._idle[ours] = time.monotonic()

    def hand_out_next(self) -> bool:
        """Wait for news. False once no more runs will come."""
        readable = select.select([self._line, *self._busy, *self._idle], [], [], _IDLE_SECONDS)[0]
        for line in set(readable) - {self._line}:
            self._hear_from(line)
        if self._line not in readable:
            return True
        if not self._line.recv(1, socket.MSG_PEEK):
            return False
        if not self._idle:
            self.add()  # before the lock arrives, or the child would hold it for life
        run_id, locks, *_ = socket.recv_fds(self._line, _ID_BYTES, 1)
        line, _ = self._idle.popitem()
        self._busy.add(line)
        with suppress(OSError):  # it was killed just now, which recovery finds by the free lock
            socket.send_fds(line, [run_id], locks)
        os.close(locks[0])
        return True

    def dismiss_idle(self) -> None:
        for line, since in list(self._idle.items())[:-1]:
            if time.monotonic() - since > _IDLE_SECONDS:
                del self._idle[line]
                line.close()

    def _hear_from(self, line: socket.socket) -> None:
        self._busy.discard(line)
        self._idle.pop(line, None)
        with suppress(OSError):
            if line.recv(1):
                self._idle[line] = time.monotonic()
                return
        line.close()


def _become_supervisor(line: socket.socket, *, warm_up: bool) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with suppress(ConnectionError):  # the server has gone
            _take_runs(line, _warmed_up_store() if warm_up else None)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _warmed_up_store() -> Store | None:
    """Do now what would delay the first run: copy the shared pages, and read the schema."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    with suppress(RoutinesError, OSError):  # the run will meet that too, and say so
        store = Store()
        store.runs.running()
        return store
    return None


def _take_runs(line: socket.socket, store: Store | None) -> None:
    unmarked = processes.mark_of(os.getpid())
    for number in range(_MOST_RUNS):
        if number:
            line.send(b".")
        run_id, locks, *_ = socket.recv_fds(line, _ID_BYTES, 1)
        if not run_id:
            return
        if store is None or store.database.is_displaced():
            store = Store()
        started = time.monotonic()
        carries_on = supervise(run_id.decode(), store)
        was_short = time.monotonic() - started < _SHORT_SECONDS
        if not (carries_on and was_short and processes.drop_mark(unmarked)):
            return
        for stop in STOP_SIGNALS:
            signal.signal(stop, signal.SIG_DFL)
        os.close(locks[0])


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), ahead=True)
