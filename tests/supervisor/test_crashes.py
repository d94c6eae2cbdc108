import os
import resource
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from routines_runner.system import daemon_ipc, paths
from tests.support.processes import HOLD, processes_of, supervisor_of
from tests.support.repo import log_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def kill_the_daemon():
    os.kill(daemon_ipc.daemon_pid(), signal.SIGKILL)
    eventually(lambda: not daemon_ipc.daemon_runs())


@pytest.mark.whole_program
def test_a_run_outlives_its_daemon_and_a_new_one_does_not_overlap_it(repo, home):
    repo.routine("job", command=f"echo $ROUTINE_RUN_ID >> ~/ran; {HOLD}", frequency="1s")
    repo.routines("enable", "job", "--no-warmup")
    first = repo.running("job")
    eventually((home / "started").exists)
    kill_the_daemon()
    seen = len(repo.history())
    repo.routines("daemon", "start")
    eventually(lambda: any(run["reason"] == "overlap" for run in repo.history()[seen:]))
    kill_the_daemon()
    (home / "go").touch()
    eventually(lambda: "status: succeeded" in log_of(first))
    assert (home / "ran").read_text().split() == [first["id"]]


@pytest.mark.linux("setsid")
@pytest.mark.whole_program
def test_the_daemon_recovers_a_killed_supervisors_run_with_its_edits(repo, home):
    command = f"echo edit > new.txt; setsid sleep 600 & {HOLD}"
    repo.routine("job", command=command, frequency="1h", worktree=True)
    repo.routines("enable", "job", "--warmup", "0s")
    eventually((home / "started").exists)
    supervisor_of(repo.running("job")["id"]).kill()
    [run] = repo.ended("job")
    assert (run["status"], run["reason"], run["attempts"]) == ("failed", "interrupted", 1)
    assert processes_of(run["id"]) == []
    assert repo.git("show", f"refs/routine-runs/{run['id']}/1:new.txt") == "edit"
    assert "\nreason: interrupted\n" in log_of(run)
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert "routines/job" not in repo.git("branch")


@pytest.mark.whole_program
def test_after_a_reboot_the_next_trigger_recovers_the_run_and_spares_other_processes(repo, home):
    repo.routine("job", command=f"echo edit > new.txt; {HOLD}", worktree=True)
    repo.routine("other", command="true")
    trigger = repo.spawn("trigger", "job")
    eventually((home / "started").exists)
    run = repo.running("job")
    trigger.kill()
    trigger.communicate()
    supervisor_of(run["id"]).kill()
    [worktree] = paths.state_folder("worktrees").iterdir()
    with psutil.Popen(["sleep", "600"], cwd=worktree) as bystander:
        repo.trigger("other")
        assert bystander.poll() is None
        bystander.kill()
    [run] = repo.history("job")
    assert run["reason"] == "interrupted"
    assert repo.git("show", f"{run['commit']}:new.txt") == "edit"


@pytest.mark.whole_program
def test_a_supervisor_that_is_told_to_stop_ends_its_run_as_interrupted(repo, home):
    repo.routine("job", command=HOLD)
    run = repo.json("trigger", "job", "--detach")
    eventually((home / "started").exists)
    supervisor_of(run["id"]).terminate()
    assert "as at a shutdown" in repo.ended("job")[0]["summary"]


@pytest.mark.whole_program
def test_a_result_that_could_not_be_settled_stands(repo, home):
    repo.routine("job", command=f"{HOLD}; echo done", frequency="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    eventually((home / "started").exists)
    supervisor = supervisor_of(repo.running("job")["id"])
    with closing(sqlite3.connect(paths.state_dir() / "state.db")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        (home / "go").touch()
        eventually(lambda: list(paths.state_dir().glob("attempts/*/result.json")))
        supervisor.kill()
    [run] = repo.ended("job")
    assert (run["status"], run["summary"]) == ("succeeded", "done")


def test_a_locked_database_does_not_kill_the_daemon(repo):
    repo.routine("job", command="true", frequency="1s")
    repo.routines("enable", "job", "--no-warmup")
    pid = daemon_ipc.daemon_pid()
    with closing(sqlite3.connect(paths.state_dir() / "state.db", timeout=30)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        eventually(lambda: "database is locked" in paths.daemon_log().read_text())
        seen = len(repo.history())
    eventually(lambda: any(run["status"] == "succeeded" for run in repo.history()[seen:]))
    assert daemon_ipc.daemon_pid() == pid
    assert any(run["reason"] == "missed" for run in repo.history())


@pytest.mark.linux("prlimit")
def test_a_disk_that_takes_no_more_does_not_kill_the_daemon_or_damage_the_state(repo):
    repo.routine("job", command="true", frequency="1s")
    with repo.spawn("daemon", "run") as daemon:
        eventually(daemon_ipc.daemon_pid)
        repo.routines("enable", "job", "--no-warmup")
        repo.ended("job")
        # From here on every write to a file fails, as on a full disk.
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        next(line for line in daemon.stderr if "state.db cannot be used now" in line)
        seen = len(repo.history())
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: any(run["status"] == "succeeded" for run in repo.history()[seen:]))
        daemon.terminate()
    with closing(sqlite3.connect(paths.state_dir() / "state.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_database_that_is_locked_during_the_gate_is_no_failure_of_the_run(repo, home):
    repo.routine("job", command="true", gate=HOLD, frequency="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    eventually((home / "started").exists)
    with closing(sqlite3.connect(paths.state_dir() / "state.db", timeout=30)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        (home / "go").touch()
        eventually(lambda: list(paths.state_dir().glob("attempts/*/put_off.json")))
        [run] = repo.history("job")
        supervisor_of(run["id"]).kill()  # as when it gives up waiting for the database
    assert repo.ended("job")[0]["status"] == "succeeded"
