"""The daemon's fork server, whose supervisors take one short run after another."""

import os
import signal

import psutil
import pytest

from routines_runner.supervisor.launch import WarmLauncher
from routines_runner.system import paths
from routines_runner.system.processes import mark_of
from tests.support.isolation import is_alive
from tests.support.waiting import eventually


@pytest.fixture
def supervisor_of_a_run(repo, monkeypatch, forked_runs):
    launcher = WarmLauncher()
    monkeypatch.setattr("routines_runner.supervisor.caller.launch", launcher)

    def run(script="", status="succeeded", **keys):
        repo.routine("job", command=f"echo $PPID > ~/supervisor; {script}", **keys)
        assert repo.trigger("job")["status"] == status
        pid = int((repo.root.parent / "home/supervisor").read_text())
        eventually(lambda: not is_alive(pid) or mark_of(pid) == mark_of(os.getpid()))
        eventually(lambda: not is_alive(pid) or psutil.Process(pid).status() == "sleeping")
        return pid

    yield run
    launcher.rest()


def test_a_supervisor_takes_run_after_run_until_it_is_stopped_or_killed(supervisor_of_a_run, home):
    first = supervisor_of_a_run("setsid sleep 600 & echo $! > ~/stray")
    assert not is_alive(int((home / "stray").read_text()))
    open_files = psutil.Process(first).num_fds()
    assert supervisor_of_a_run("exit 1", "failed") == first
    assert psutil.Process(first).num_fds() == open_files

    assert supervisor_of_a_run("kill $PPID; sleep 600", "failed") == first
    assert not is_alive(first)

    second = supervisor_of_a_run()
    os.kill(second, signal.SIGTERM)
    eventually(lambda: not is_alive(second))
    assert supervisor_of_a_run() not in (first, second)


def test_a_run_finds_nothing_of_the_one_before_it(supervisor_of_a_run, repo, home):
    look = "(umask; pwd; grep '^Sig[IB]' /proc/self/status; env | grep -v ^ROUTINE_) >"
    first = supervisor_of_a_run(f"{look} ~/before")
    paths.config_file().write_text('env = {FROM_CONFIG = "1"}')
    paths.secrets_file().touch(0o600)
    paths.secrets_file().write_text("KEY=a-secret-value")
    has_all = 'test "$KEY$OWN$FROM_CONFIG" = a-secret-valuex1 && umask 077 && cd /'
    assert supervisor_of_a_run(has_all, env={"OWN": "x"}, secrets=["KEY"]) == first
    paths.config_file().write_text("")
    assert supervisor_of_a_run(f"{look} ~/after") == first
    assert (home / "after").read_text() == (home / "before").read_text()


def test_trigger_forks_its_supervisor_and_leaves_it_none_of_its_pipes(repo, latch):
    repo.routine("job", command=f"{latch.command}; tr '\\0' ' ' < /proc/$PPID/cmdline")
    repo.spawn("trigger", "job", "--detach").communicate(timeout=60)
    latch.open()
    assert repo.ended("job")[0]["summary"].endswith("trigger job --detach")
