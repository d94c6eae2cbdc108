import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from routines_runner.system import clock, daemon_ipc, paths
from tests.support.waiting import eventually
from tests.support.world import World, configure


def move_the_state_aside():
    (paths.state_dir() / "state.db").rename(paths.state_dir() / "aside.db")


def test_a_routine_that_is_enabled_again_in_a_new_state_file_runs(repo):
    repo.routine("job", command="true", frequency="1h")
    repo.routines("enable", "job", "--no-warmup")
    move_the_state_aside()
    repo.routines("enable", "job", "--warmup", "0s")
    assert repo.ended("job")[0]["status"] == "succeeded"


@pytest.mark.whole_program
def test_a_daemon_whose_state_file_has_gone_stops_with_an_alert(repo, listener):
    configure(f'alerts = ["me"]\n[channels]\nme = "json://{listener.address}/me"')
    repo.routines("daemon", "start")
    move_the_state_aside()
    daemon_ipc.wake()
    [alert] = eventually(lambda: listener.at("/me"))
    assert "state.db was moved or deleted" in alert["message"]
    assert not daemon_ipc.daemon_runs()
    assert not (paths.state_dir() / "state.db").exists()


def test_a_daemon_whose_installation_has_gone_claims_nothing_and_says_so(
    repo, tmp_path, listener, run_daemon
):
    (venv := tmp_path / "venv").symlink_to(sys.prefix)
    argv = [venv / "bin" / Path(sys.executable).name, "-P", "-m", "routines_runner.daemon"]
    daemon = run_daemon(argv)
    venv.unlink()
    eventually(lambda: daemon_ipc.wake() or daemon_ipc.reported_trouble())
    configure(f'heartbeat_url = "http://{listener.address}/alive"')
    World(repo, clock.now() - timedelta(hours=1)).arm(command="true")
    for command in (["daemon", "status", "--check"], ["doctor"]):
        assert f"installation in {venv} is gone" in repo.routines(*command, code=1).out
    assert "`routines daemon restart`" in repo.routines("why", "job").out
    assert (repo.history(), listener.received) == ([], [])
    repo.routines("enable", "job", "--no-warmup")
    assert daemon.wait(60) == 0
    assert repo.ended("job")[0]["status"] == "succeeded"
    repo.routines("daemon", "status", "--check")


def test_a_monitor_can_tell_a_daemon_that_is_down_or_suspended(repo):
    repo.routines("daemon", "status")
    repo.routines("daemon", "status", "--check", code=1)
    repo.routines("daemon", "start")
    assert repo.json("daemon", "status", "--check")["problem"] is None
    os.kill(pid := daemon_ipc.daemon_pid(), signal.SIGSTOP)
    eventually(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    assert f"kill -CONT {pid}" in repo.json("daemon", "status", "--check", code=1)["problem"]
    assert "has stopped" in repo.routines("daemon", "stop").out
