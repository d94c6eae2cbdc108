import os
import shutil
import signal
import sys
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pytest

import routines_runner
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc, paths
from tests.benchmarks.bench import project_with
from tests.support.processes import HOLD
from tests.support.repo import Repo, log_of
from tests.support.waiting import eventually
from tests.support.world import World, configure


def registry(repo):
    file = repo.root / "documents/routine_logs/REGISTRY.md"
    return file.read_text() if file.exists() else ""


def ending_as(repo, name, reason):
    return eventually(lambda: [r for r in repo.history(name) if r["reason"] == reason])[0]


def test_one_daemon_serves_every_project_without_drift(repo, tmp_path):
    projects = (repo, Repo.create(tmp_path / "other"))
    pids = set()
    for project in projects:
        project.routine("tick", command="pwd", frequency="1s")
        project.routines("enable", "tick", "--no-warmup")
        pids.add(daemon_ipc.daemon_pid())
    assert len(pids) == 1
    for project in projects:
        runs = project.ended("tick", 3)[:3]
        assert {r["summary"] for r in runs if r["status"] == "succeeded"} == {str(project.root)}
        for earlier, later in pairwise(project.history("tick")):
            gap = datetime.fromisoformat(later["due_at"]) - datetime.fromisoformat(
                earlier["due_at"]
            )
            assert gap.total_seconds() == earlier["due_count"]


def test_a_run_starts_no_sooner_than_it_is_due(repo):
    prints_the_time = f"{sys.executable} -S -c 'import time; print(time.time())'"
    repo.routine("tick", command=prints_the_time, frequency="1s")
    repo.routines("enable", "tick", "--no-warmup")
    repo.ended("tick", 3)
    runs = [run for run in Store().runs.all() if run.succeeded]
    assert runs
    for run in runs:
        assert run.due_at <= run.started_at <= datetime.fromtimestamp(float(run.summary), UTC)


def test_start_stop_restart_and_status(repo):
    assert repo.json("daemon", "status")["running"] is False
    repo.routines("daemon", "start")
    first = repo.json("daemon", "status")["pid"]
    second = repo.spawn("daemon", "run")
    assert f"one is running already (pid {first})" in second.communicate()[1]
    repo.routines("daemon", "restart")
    assert repo.json("daemon", "status")["pid"] not in (first, None)
    repo.routines("daemon", "stop")
    assert repo.json("daemon", "status")["pid"] is None


@pytest.mark.whole_program
def test_the_daemon_starts_a_queued_run_when_a_slot_is_free(repo, home):
    configure("max_parallel = 1")
    for name in ("first", "second"):
        repo.routine(name, command=HOLD, frequency="1h")
        repo.routines("enable", name, "--warmup", "0s")
    repo.running("first")
    assert "waiting for a slot in the pool" in repo.routines("why", "second").out
    (home / "go").touch()
    assert repo.ended("second")[0]["status"] == "succeeded"


def test_the_registry_follows_files_also_across_a_checkout(repo):
    repo.git("branch", "bare")
    repo.routine("first", command="true", frequency="1h")
    repo.routines("enable", "first", "--no-warmup")
    for _ in range(2):
        file = repo.write(".claude/routines/sub/added.md", "---\nfrequency: 2h\n---\nDo it.")
        eventually(lambda: "| sub-added | 2h (UTC) | no |" in registry(repo), patience=20)
        file.write_text("---\nfrequency: 3h\n---\nDo it.")
        eventually(lambda: "| sub-added | 3h (UTC) |" in registry(repo), patience=20)
        shutil.rmtree(file.parent)
        eventually(lambda: "added" not in registry(repo), patience=20)
        repo.git("checkout", "-q", "bare")
        assert not (repo.root / ".claude").exists()
        repo.git("checkout", "-q", "main")
    assert repo.git("status", "--porcelain") == ""


def test_each_way_of_breaking_gives_a_run_that_names_the_fix_and_the_daemon_goes_on(repo, tmp_path):
    moved = Repo.create(tmp_path / "moved")
    blocked = Repo.create(tmp_path / "blocked")
    blocked.write("documents", "")
    for project, name in ((repo, "gone"), (repo, "invalid"), (moved, "job"), (blocked, "job")):
        project.routine(name, command="true", frequency="2s")
        project.routines("enable", name, "--no-warmup")
    repo.routine("agent", "Do it.", frequency="1h")
    assert "`claude` is not on the PATH" in repo.routines("enable", "agent", "--warmup", "0s").out
    (repo.root / ".claude/routines/gone.md").unlink()
    repo.routine("invalid", command="true", timeout="soon")
    assert "restore it, or disable it" in ending_as(repo, "gone", "missing")["summary"]
    assert "invalid.md:3: timeout:" in log_of(ending_as(repo, "invalid", "invalid"))
    assert "npm install -g" in ending_as(repo, "agent", "engine-missing")["summary"]
    assert "a folder that you can write to" in ending_as(blocked, "job", "setup")["summary"]

    world = World(moved)
    shutil.move(moved.root, tmp_path / "elsewhere")
    [run, *_] = eventually(lambda: [run for run in world.runs() if run.reason == "missing"])
    assert "has moved or is gone; run `routines enable --moved` where it is now" in run.summary
    repo.routine("healthy", command="true", frequency="1h")
    repo.routines("enable", "healthy", "--warmup", "0s", "--wait")


def test_a_background_daemon_leaks_nothing_of_one_shell_and_uses_the_path_of_enable(repo, tmp_path):
    os.environ.update(PROJECT_SECRET="leak", HTTPS_PROXY="kept")
    repo.routines("daemon", "start")
    configure('[env]\nSHARED = "from-config"')
    os.environ["PATH"] += f":{tmp_path}"
    command = 'echo "[$PROJECT_SECRET] $HTTPS_PROXY $SHARED ${PATH##*:}"'
    repo.routine("job", command=command, frequency="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    assert repo.ended("job")[0]["summary"] == f"[] kept from-config {tmp_path}"
    assert repo.trigger("job")["summary"].startswith("[leak]")


def test_a_foreground_daemon_keeps_its_environment_and_stops_on_ctrl_c(repo):
    with repo.spawn("daemon", "run", env={**os.environ, "GIVEN": "kept"}) as daemon:
        eventually(daemon_ipc.daemon_pid)
        repo.routine("job", command="echo $GIVEN", frequency="1h")
        repo.routines("enable", "job", "--warmup", "0s")
        assert repo.ended("job")[0]["summary"] == "kept"
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait() == 0


def test_a_broken_config_leaves_the_last_good_one_in_force(repo, home):
    repo.routine("job", command="touch ~/tick", frequency="1s")
    repo.routines("enable", "job", "--no-warmup")
    configure("max_parallel = ")
    eventually(lambda: "the last good settings stay in force" in paths.daemon_log().read_text())
    for _ in range(2):
        (home / "tick").unlink(missing_ok=True)
        eventually((home / "tick").exists)


def test_the_daemon_starts_again_after_an_upgrade(tmp_path, run_daemon):
    installed = tmp_path / "site/routines_runner"
    shutil.copytree(Path(routines_runner.__file__).parent, installed)
    argv = [sys.executable, "-P", "-m", "routines_runner.daemon"]
    env = {**os.environ, "PYTHONPATH": str(installed.parent)}
    daemon = run_daemon(argv, env=env)
    (installed / "errors.py").rename(tmp_path / "errors.py")  # the installer is at work
    (installed / "__init__.py").touch()
    daemon_ipc.wake()
    assert "the daemon waits" in daemon.stderr.readline()
    (tmp_path / "errors.py").rename(installed / "errors.py")
    daemon_ipc.wake()
    assert "was upgraded" in daemon.stderr.readline()
    assert "has started" in daemon.stderr.readline()


def test_a_large_project_hears_of_an_edit_from_the_daemon_until_it_is_approved(tmp_path):
    repo = project_with(tmp_path / "large", 200, frequency="monthly", command="true")
    repo.routines("daemon", "start")
    repo.routine("job-7", frequency="monthly", command="true", notify="desktop")
    eventually(lambda: "job-7: changed since `enable`" in repo.routines("history").err)
    eventually(lambda: "yes (changed)" in registry(repo))
    assert "changed since" not in repo.routines("enable", "job-7", "--no-warmup").err
