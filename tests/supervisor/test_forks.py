"""The daemon's fork server, which gives each run a process of its own."""

import pytest

from routines_runner.supervisor.launch import WarmLauncher
from routines_runner.system import paths
from tests.support.isolation import is_alive
from tests.support.waiting import eventually

pytestmark = pytest.mark.linux("the fork server")


@pytest.fixture
def supervisor_of_a_run(repo, monkeypatch, forked_runs):
    launcher = WarmLauncher()
    monkeypatch.setattr("routines_runner.supervisor.caller.launch", launcher)

    def run(script="", status="succeeded", **keys):
        repo.routine("job", command=f"echo $PPID > ~/supervisor; {script}", **keys)
        assert repo.trigger("job")["status"] == status
        pid = int((repo.root.parent / "home/supervisor").read_text())
        eventually(lambda: not is_alive(pid))
        return pid

    yield run
    launcher.rest()


def test_a_supervisor_leaves_no_process_behind(supervisor_of_a_run, home):
    supervisor_of_a_run("setsid sleep 600 & echo $! > ~/stray")
    assert not is_alive(int((home / "stray").read_text()))


def test_the_server_outlives_a_supervisor_that_is_told_to_stop(supervisor_of_a_run):
    stopped = supervisor_of_a_run("kill $PPID; sleep 600", "failed")
    assert supervisor_of_a_run() != stopped


def test_a_run_finds_nothing_of_the_one_before_it(supervisor_of_a_run, repo, home):
    look = "(umask; pwd; grep '^Sig[IB]' /proc/self/status; env | grep -v ^ROUTINE_) >"
    first = supervisor_of_a_run(f"{look} ~/before")
    paths.config_file().write_text('env = {FROM_CONFIG = "1"}')
    paths.secrets_file().touch(0o600)
    paths.secrets_file().write_text("KEY=a-secret-value")
    has_all = 'test "$KEY$OWN$FROM_CONFIG" = a-secret-valuex1 && umask 077 && cd /'
    assert supervisor_of_a_run(has_all, env={"OWN": "x"}, secrets=["KEY"]) != first
    paths.config_file().write_text("")
    assert supervisor_of_a_run(f"{look} ~/after") != first
    assert (home / "after").read_text() == (home / "before").read_text()


def test_trigger_leaves_its_supervisor_none_of_its_pipes(repo, latch):
    repo.routine("job", command=latch.command)
    repo.spawn("trigger", "job", "--detach").communicate(timeout=60)
    latch.open()
    assert repo.ended("job")[0]["status"] == "succeeded"
