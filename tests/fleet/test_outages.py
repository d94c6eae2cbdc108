import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from routines_runner.run.folder import AttemptFolder
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from tests.support.fleet import Fleet
from tests.support.processes import HOLD, processes_of, supervisor_of
from tests.support.repo import log_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.linux("setsid")

WORK = f"echo $ROUTINE_RUN_ID >> ~/starts; echo edit > f; setsid sleep 600 & echo before; {HOLD}"


def start(fleet, name="job", label="gpu", worker="one"):
    fleet.routine(name, command=f"{WORK}; echo after", frequency="1h", runs_on=label)
    fleet.repo.routines("enable", name, "--warmup", "0s")
    eventually((fleet.home(worker) / "started").exists)
    run = fleet.repo.running(name)
    eventually(lambda: "out    before" in log_of(run))
    return run


def starts(fleet, worker="one"):
    return (fleet.home(worker) / "starts").read_text().split()


def test_runs_stay_queued_without_a_server_or_a_worker_and_local_ones_go_on(repo, tmp_path):
    with Fleet(repo, tmp_path) as fleet:
        repo.routine("local", command="true", frequency="1h")
        fleet.routine("job", command="true", frequency="1h")
        repo.routines("enable", "job", "--warmup", "0s")
        for cause in ("cannot be reached (connection refused)", "`routines worker --label gpu`"):
            eventually(lambda cause=cause: cause in repo.routines("why", "job").out)
            assert cause in repo.routines("doctor", code=1).out
            assert repo.history("job")[0]["status"] == "queued"
            if not fleet.server.process:
                repo.routines("enable", "local", "--warmup", "0s", "--wait")
                fleet.server.start()
        fleet.add_worker("one")
        assert repo.ended("job")[0]["status"] == "succeeded"


@pytest.mark.parametrize("fleet", [20], indirect=True)
@pytest.mark.exhaustive
def test_a_killed_and_a_frozen_worker_stop_their_agents_before_the_runs_are_lost(fleet, repo):
    fleet.add_worker("one", slots=2), fleet.add_worker("two", "mac")
    fleet.routine("untaken", command="true")
    fleet.assemble()
    runs = start(fleet), start(fleet, "other", "mac", "two")
    fleet.workers["one"].kill()
    fleet.workers["two"].send_signal(signal.SIGSTOP)
    repo.routines("trigger", "untaken", "--detach")
    for run in runs:
        [ended] = repo.ended(run["routine"])
        assert (ended["reason"], ended["attempts"]) == ("interrupted", 1)
        assert processes_of(run["id"]) == []
        assert repo.git("show", f"{ended['commit']}:f") == "edit"
    # The server would list "one" for a minute, had it not left a run untaken.
    eventually(lambda: fleet.status().keys() == {"two"}, patience=20)
    assert "is cancelled" in repo.routines("cancel", "untaken").out
    fleet.workers["two"].send_signal(signal.SIGCONT)
    (fleet.home("two") / "go").touch()
    again = repo.trigger("other")
    assert again["status"] == "succeeded"
    assert (starts(fleet), starts(fleet, "two")) == ([runs[0]["id"]], [runs[1]["id"], again["id"]])


def test_a_run_outlives_a_restart_of_the_coordinator_and_of_the_server(fleet, repo):
    fleet.add_worker("one")
    fleet.assemble()
    run = start(fleet)
    fleet.server.stop()
    eventually(lambda: not fleet.status())
    fleet.server.start()
    eventually(fleet.status)
    os.kill(daemon_ipc.daemon_pid(), signal.SIGKILL)
    eventually(lambda: not daemon_ipc.daemon_runs())
    (fleet.home("one") / "go").touch()
    eventually(lambda: not processes_of(run["id"]))
    repo.routines("daemon", "start")
    [ended] = repo.ended("job")
    assert (ended["status"], ended["summary"], starts(fleet)) == ("succeeded", "after", [run["id"]])
    assert log_of(ended).count("out    before") == log_of(ended).count("out    after") == 1


@pytest.mark.exhaustive
def test_a_worker_salvages_a_killed_attempt_and_reports_its_own_stop(fleet, repo):
    fleet.add_worker("one")
    fleet.assemble()
    supervisor_of(start(fleet)["id"]).kill()
    repo.ended("job")
    (fleet.home("one") / "started").unlink()
    start(fleet, "other")
    fleet.workers["one"].terminate()
    assert fleet.workers["one"].wait() == 0
    eventually(lambda: not fleet.status(), patience=25)  # long before the server would drop it
    for run, cause in zip(
        repo.ended("job") + repo.ended("other"), ("died", "stopped"), strict=True
    ):
        assert (run["reason"], cause in run["summary"]) == ("interrupted", True)
        assert repo.git("show", f"{run['commit']}:f") == "edit"
        assert processes_of(run["id"]) == []


@pytest.mark.parametrize("fleet", [20], indirect=True)
@pytest.mark.exhaustive
def test_cancel_ends_a_run_even_if_the_daemon_and_the_server_are_gone(fleet, repo):
    fleet.add_worker("one")
    fleet.assemble()
    run = start(fleet)
    repo.routines("daemon", "stop")
    fleet.server.stop()
    assert "is cancelled" in repo.routines("cancel", "job").out
    assert processes_of(run["id"]) == []


@pytest.mark.exhaustive
def test_a_log_folder_that_goes_or_is_blocked_costs_only_the_log(fleet, repo):
    fleet.add_worker("one")
    fleet.assemble()
    run = start(fleet)
    repo.git("clean", "-qfdx")
    eventually(lambda: Path(run["log"]).exists())
    assert repo.git("status", "--porcelain") == ""
    eventually(lambda: shutil.rmtree(repo.root / "documents", ignore_errors=True) or block(repo))
    (fleet.home("one") / "go").touch()
    assert repo.ended("job")[0]["status"] == "succeeded"


def block(repo):
    with suppress(IsADirectoryError):  # the daemon has just made it again
        return repo.write("documents", "")


@pytest.mark.parametrize("fleet", [20], indirect=True)
@pytest.mark.exhaustive
def test_what_a_lost_worker_had_spent_counts(fleet, repo, claude):
    fleet.add_worker("one")
    body = f"@stub tokens 10000\n@stub bash {HOLD}"
    fleet.routine("job", body, model="claude-sonnet-4-5", permissions="full")
    fleet.assemble()
    usage = AttemptFolder(Store().runs.get(repo.json("trigger", "job", "--detach")["id"])).usage
    eventually(lambda: usage.read() and usage.read().tokens)
    fleet.workers["one"].kill()
    [run] = repo.ended("job")
    assert (run["reason"], run["cost_usd"], run["cost_estimated"]) == ("interrupted", 0.1503, True)
