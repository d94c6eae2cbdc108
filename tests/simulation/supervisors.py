"""A real supervisor in a process of its own, which stops or dies where it is told to.

Its effects are counted: each program that it starts, each commit to the store, and each file that
it replaces or folder that it removes.
"""

import errno
import fcntl
import gc
import os
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path

from routines_runner.supervisor.pipeline import supervise
from routines_runner.system import processes
from tests.simulation import machine
from tests.support.waiting import eventually

_EFFECTS = ("subprocess.Popen", "os.rename", "shutil.rmtree")
_LONG_SLEEP = 0.5  # seconds; a supervisor that waits so long lets the world go on
_PATIENCE = 120  # seconds


@dataclass(frozen=True)
class Stop:
    """A place: that many effects from here, from the start of the job, or from its record."""

    effects: int
    from_job: bool = False
    from_record: bool = False
    dies: bool = False


class Supervisor:
    def __init__(self, run, lock):
        self.run = run
        self.error = None  # the traceback that it ended with
        self.was_killed = False
        self.is_over = False
        self._lock = os.dup(lock.fileno())
        self._pid = None
        self._line = None

    def advance(self, stop, not_its_own):
        """Let it go on until `stop`, or with None to its end. It closes the other descriptors."""
        if self._pid is None:
            self._fork(not_its_own)
        self._line.send((machine.conditions, stop))
        assert self._line.poll(_PATIENCE), f"the supervisor of run {self.run.id} hangs"
        try:
            state, self.error = self._line.recv()
        except EOFError:
            state = "killed"
        if state != "paused":
            self.was_killed = state == "killed"
            self._reap()

    def kill(self):
        if self._pid is None:
            os.close(self._lock)
        else:
            os.kill(self._pid, signal.SIGKILL)
            self._reap()
            processes.sweep(self.run.mark)

    @property
    def descriptors(self):
        """Those that no other supervisor may inherit."""
        return [self._lock] if self._pid is None else []

    def _fork(self, not_its_own):
        self._line, theirs = Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            _become_supervisor(self.run.id, theirs, set(not_its_own) - {self._lock})
        theirs.close()
        os.close(self._lock)

    def _reap(self):
        os.waitpid(self._pid, 0)
        self._line.close()
        self.is_over = True


def _become_supervisor(run_id, line, not_its_own):
    error = None
    try:
        gc.disable()
        for descriptor in not_its_own:
            os.close(descriptor)
        _Leash(line, run_id).put_on()
        supervise(run_id)
    except BaseException:
        error = traceback.format_exc()
    finally:
        line.send(("ended", error))
        os._exit(0)


class _Leash:
    """The part that is inside the supervisor's process."""

    def __init__(self, line, run_id):
        self._line = line
        self._run_id = run_id
        self._locks = []
        self._job_has_started = False
        self._ledger_size = None  # from before its job, once that has been started
        self._state_folder = os.environ["ROUTINES_HOME"]
        self._await_orders()

    def put_on(self):
        flock = fcntl.flock
        sleep = time.sleep

        def noting_flock(file, operation):
            flock(file, operation)
            if str(getattr(file, "name", "")).endswith(".lock"):
                self._locks.append(file)

        def yielding_sleep(seconds):
            if seconds >= _LONG_SLEEP and _is_main_thread():
                self._pause()
            else:
                sleep(seconds)

        fcntl.flock = noting_flock
        time.sleep = yielding_sleep
        machine.around_commits.append(self._count_effect)
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        if event == "open":
            self._refuse_if_full(*arguments)
        elif event in _EFFECTS and _is_main_thread():
            is_the_job = event == "subprocess.Popen" and _is_the_job(arguments[1])
            self._job_has_started |= is_the_job
            self._count_effect()
            if is_the_job:
                self._ledger_size = _ledger_size()

    def _refuse_if_full(self, path, mode, flags):
        if not (machine.conditions.disk_is_full and flags & (os.O_WRONLY | os.O_RDWR)):
            return
        if str(path).startswith(self._state_folder) and not str(path).endswith("lock"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    def _count_effect(self):
        if self._stop is None or (self._stop.from_job and not self._job_has_started):
            return
        if self._stop.from_record and not self._is_recorded():
            return
        self._effects += 1
        if self._effects <= self._stop.effects:
            return
        self._await_the_job()
        if self._stop.dies:
            os.kill(os.getpid(), signal.SIGKILL)
        if not self._keeps_others_waiting():
            self._pause()

    def _await_the_job(self):
        """Let it reach the ledger, or the checks would race with it."""
        if self._ledger_size is not None:
            eventually(lambda: _ledger_size() > self._ledger_size)
            self._ledger_size = None

    def _is_recorded(self):
        sql = "SELECT 1 FROM plans WHERE run = ?"
        return any(not each.execute(sql, [self._run_id]).fetchall() for each in machine.connections)

    def _keeps_others_waiting(self):
        if any(not file.closed for file in self._locks):
            return True
        return any(connection.in_transaction for connection in machine.connections)

    def _pause(self):
        self._line.send(("paused", None))
        self._await_orders()

    def _await_orders(self):
        conditions, self._stop = self._line.recv()
        vars(machine.conditions).update(vars(conditions))
        self._effects = 0


def _is_the_job(argv):
    return argv[-1] == "job.sh" or "stream-json" in argv


def _ledger_size():
    return Path(os.environ["SIM_WORLD"], "jobs").stat().st_size


def _is_main_thread():
    return threading.current_thread() is threading.main_thread()
