"""The clock and the disk, as every process of the simulation finds them."""

import itertools
import os
import signal
import sqlite3
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime

from routines_runner.daemon import control
from routines_runner.scheduling import queue
from routines_runner.system import clock, daemon_ipc

QUEUE_LIMIT = 3  # so that a few items fill a queue


@dataclass
class Conditions:
    now: datetime = datetime(2027, 1, 4, 8, 10, tzinfo=UTC)
    uptime: float = 1000
    disk_is_full: bool = False  # the one with the state folder, of the clone that is acting


conditions = Conditions()
connections = weakref.WeakSet()
around_commits = []  # each is called just before a commit, and again after it


class _Connection(sqlite3.Connection):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._committed = 0
        connections.add(self)

    def commit(self):
        if self.total_changes == self._committed:
            return super().commit()
        _tell(around_commits)
        self._committed = self.total_changes
        if conditions.disk_is_full:
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorname = "SQLITE_FULL"
            raise error
        super().commit()
        return _tell(around_commits)


def _tell(listeners):
    for listener in listeners:
        listener()


def _statvfs(path, real=os.statvfs):
    disk = real(path)
    if conditions.disk_is_full and str(path).startswith(os.environ["ROUTINES_HOME"]):
        return os.statvfs_result((*disk[:3], 0, 0, *disk[5:]))
    return disk


def install(monkeypatch):
    """Have the runner go by `conditions`, and take the simulation for its daemon."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=_Connection))
    monkeypatch.setattr(os, "statvfs", _statvfs)
    monkeypatch.setattr(clock, "now", lambda: conditions.now)
    monkeypatch.setattr(clock, "uptime", lambda: conditions.uptime)
    monkeypatch.setattr(control, "start", lambda: 1)
    monkeypatch.setattr(daemon_ipc, "daemon_runs", lambda: True)
    monkeypatch.setattr(daemon_ipc, "daemon_pid", lambda: None)
    # A forked supervisor would wait for ever for the threads of Apprise's one pool.
    monkeypatch.setattr("apprise.apprise.get_shared_executor", ThreadPoolExecutor)
    monkeypatch.setattr(queue, "QUEUE_LIMIT", QUEUE_LIMIT)


def close_connections():
    """A child that is forked while SQLite has a file open can lose what it commits."""
    for connection in list(connections):
        connection.close()
    connections.clear()


def until_death(world, moment, work):
    """Do `work` in a process that is killed at that moment. With None, just do it.

    There are two moments to each commit: just before it, and just after.
    """
    if moment is None:
        work()
        return
    for clone in world.clones.values():
        clone.close_state()
    close_connections()
    pid = os.fork()
    if pid == 0:
        _work_and_die(moment, work)
    _, status = os.waitpid(pid, 0)
    assert os.waitstatus_to_exitcode(status) != 1, "it crashed before it could be killed"


def _work_and_die(moment, work):
    moments = itertools.count()

    def count():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    around_commits.append(count)
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
