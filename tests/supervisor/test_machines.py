"""Supervisors on machines that suspend them, restrict them or fall asleep."""

import resource
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest

from routines_runner.store.state import Store
from routines_runner.supervisor import recovery
from routines_runner.system import clock, keep_awake, paths, process_sessions, processes
from tests.engines.helpers import run_with
from tests.support.isolation import is_alive
from tests.support.processes import HOLD, supervisor_of
from tests.support.waiting import eventually

RLIMIT_LOCKS = 10


def suspend(repo, home):
    eventually((home / "started").exists)
    supervisor = supervisor_of(repo.running("job")["id"])
    supervisor.suspend()
    eventually(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    return supervisor


def test_the_daemon_ends_a_suspended_supervisors_run_at_its_timeout(repo, home):
    repo.routine("job", command=HOLD, frequency="1h", timeout="3s")
    repo.routines("enable", "job", "--warmup", "0s")
    suspend(repo, home)
    assert repo.ended("job")[0]["reason"] == "timeout"


def test_a_step_that_its_supervisor_may_have_frozen_is_not_thawed(repo, home):
    repo.routine("job", command="echo $$ > ~/pid; touch ~/started; exec sleep 600")
    repo.routines("trigger", "job", "--detach")
    eventually((home / "started").exists)
    step = psutil.Process(int((home / "pid").read_text()))
    step.suspend()
    eventually(lambda: step.status() == psutil.STATUS_STOPPED)
    store = Store()
    recovery.wake_overdue(store, store.runs.running(), clock.now() + timedelta(hours=1))
    assert step.status() == psutil.STATUS_STOPPED
    repo.routines("cancel", "job")
    assert repo.ended("job")[0]["status"] == "cancelled"


@pytest.mark.whole_program
def test_a_suspended_supervisor_is_left_alone_until_its_run_is_cancelled(repo, home):
    repo.routine("job", command=HOLD)
    repo.routines("trigger", "job", "--detach")
    supervisor, store = suspend(repo, home), Store()
    recovery.wake_overdue(store, store.runs.running(), clock.now() + timedelta(minutes=29))
    assert supervisor.status() == psutil.STATUS_STOPPED
    assert "is cancelled" in repo.routines("cancel", "job").out


@pytest.mark.linux("RLIMIT_LOCKS")
def test_without_the_process_limit_a_run_works_and_is_swept_by_session_and_variable(repo, home):
    note = "sh -c 'echo $$ >> ~/pids; exec sleep 600' >/dev/null 2>&1"
    hidden, detached = f'(env -i HOME="$HOME" PATH="$PATH" {note} &)', f"(setsid {note} &)"
    wait = 'until [ "$(cat ~/pids | wc -l)" = 2 ]; do sleep 0.02; done'
    repo.routine("job", command=f"{hidden}; {detached}; {wait}")
    trigger = repo.spawn(
        "trigger", "job", preexec_fn=lambda: resource.setrlimit(RLIMIT_LOCKS, (1024, 1024))
    )
    assert "job succeeded" in trigger.communicate()[0]
    assert [is_alive(int(pid)) for pid in (home / "pids").read_text().split()] == [False, False]
    assert list(paths.state_folder("process-sessions").iterdir()) == []


@pytest.mark.parametrize(("age", "swept"), [(0, True), (60, False)])
def test_a_session_is_swept_unless_its_id_has_been_reused(monkeypatch, age, swept):
    def hidden(_):
        raise SystemError("returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "environ", hidden)
    process = psutil.Popen(["sleep", "600"], start_new_session=True)
    noted = f"{process.pid} {process.create_time() - age}\n"
    (paths.state_folder("process-sessions") / "7").write_text(noted)
    processes.sweep(7)
    assert is_alive(process.pid) != swept
    process.kill(), process.wait()


def test_a_session_from_before_the_boot_is_not_swept():
    with subprocess.Popen(["true"]) as gone:
        noted = f"{gone.pid} {psutil.boot_time() - 60}\n"
    (paths.state_folder("process-sessions") / "7").write_text(noted)
    assert process_sessions.noted(7) == set()


@pytest.mark.linux("systemd")
def test_sleep_is_held_off_until_the_process_dies(program, home):
    program("systemd-inhibit", f'echo "$$ $*" > {home}/held; exec cat')
    code = f"from {keep_awake.__name__} import *; keep_awake('job', at_once=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as holder:
        held = eventually(lambda: (home / "held").exists() and (home / "held").read_text())
        pid, arguments = held.split(" ", 1)
        assert arguments == "--what=sleep --who=routines --why=job is running cat\n"
        assert is_alive(int(pid))
        holder.kill()
    eventually(lambda: not is_alive(int(pid)))


def test_a_mac_is_kept_awake_by_caffeinate(macos):
    assert keep_awake.inhibitor("job") == ["caffeinate", "-i", "-s", "cat"]


def test_what_keeps_the_machine_awake_is_not_taken_for_an_agents_leftover(repo, claude, program):
    for name in ("systemd-inhibit", "caffeinate"):
        program(name, f"touch {repo.root}/held; exec cat")
    waits = "bash until [ -e held ]; do sleep 0.1; done"
    run = run_with(repo, waits, "say Done.", permissions="full")
    assert (run["summary"], run["warnings"]) == ("Done.", [])
