"""The daemon's steps, taken one at a time."""

import os
import signal
from datetime import timedelta

import pytest

from routines_runner.daemon import control
from routines_runner.operations.projects import open_project
from routines_runner.scheduling.claim import start_ready
from routines_runner.supervisor.caller import is_over
from routines_runner.system import clock, daemon_ipc
from routines_runner.triggers.schedule import fire_due
from tests.support.waiting import eventually


class Crank:
    """Takes the daemon's steps one at a time, so that a test can say that nothing more happened."""

    def __init__(self, repo, launcher):
        self.repo, self.launcher, self._ctx = repo, launcher, open_project(repo.root)

    def ctx(self, ahead=0):
        self._ctx = open_project(self.repo.root, self._ctx.store)
        return self._ctx.at(clock.now() + timedelta(seconds=ahead))

    def enable(self, name, body="", /, **keys):
        self.repo.routine(name, body, **keys)
        return self.repo.routines("enable", name, "--no-warmup")

    def poll(self, listener, name):
        """Three looks, seconds apart, are enough for a change to settle."""
        for ahead in (-10, -5, 0):
            ctx = self.ctx(ahead)
            listener.poll(ctx, ctx.switch(name))

    def start(self, ahead=0):
        ctx = self.ctx(ahead)
        fire_due(ctx)
        start_ready(ctx, self.launcher)

    def turn(self, ahead=0):
        """Run all that is due that many seconds from now, and all that follows from it."""
        ctx = self.ctx(ahead)
        fire_due(ctx)

        def is_idle():
            before = ctx.store.runs.all()
            started = start_ready(ctx.at(clock.now() + timedelta(seconds=ahead)), self.launcher)
            busy = any(r.attempts and r.status != "queued" and not is_over(r) for r in before)
            return not (started or busy)

        eventually(is_idle)

    def payloads(self, name):
        ctx = self.ctx()
        return [run.request.payload for run in ctx.store.runs.history(ctx.project.id, name, 999)][
            ::-1
        ]


@pytest.fixture
def no_daemon(monkeypatch):
    """So that only the test changes things."""
    monkeypatch.setattr(control, "start", lambda: 0)


@pytest.fixture
def crank(repo, monkeypatch, fork_server):
    monkeypatch.setattr(control, "start", os.getpid)
    return Crank(repo, fork_server.launch)


@pytest.fixture
def crash_daemon():
    def crash():
        os.kill(daemon_ipc.daemon_pid(), signal.SIGKILL)
        eventually(lambda: not daemon_ipc.daemon_runs())

    return crash


class Latch:
    """Keeps a run busy until the test opens it."""

    def __init__(self, folder):
        self._reached, self._open = folder / "reached", folder / "open"
        self.command = f"echo > {self._reached}; until [ -e {self._open} ]; do sleep 0.05; done"

    def wait(self):
        eventually(self._reached.exists)

    def open(self):
        self._open.touch()


@pytest.fixture
def latch(tmp_path):
    latch = Latch(tmp_path)
    yield latch
    latch.open()
