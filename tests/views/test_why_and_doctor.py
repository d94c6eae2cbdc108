import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from routines_runner.daemon import service
from routines_runner.system import clock, paths
from tests.support.missing import skip_without
from tests.support.repo import Repo
from tests.support.world import World


@pytest.fixture
def past(repo):
    """A world that stopped a day ago."""
    return World(repo, clock.now().replace(microsecond=0) - timedelta(days=1))


def problems(repo):
    found = repo.json("doctor", code=None)
    return {f["subject"]: f["message"] for f in found if f["level"] == "problem"}


def test_why_names_a_dead_daemon_and_the_fix(past, repo):
    past.arm(command="true")
    out = repo.routines("why", "job").out
    assert "did not run: no daemon was running" in out
    assert "Run `routines daemon start`" in out


def test_why_names_a_proposal_until_it_is_merged_by_hand(repo):
    repo.routine("job", command="touch new", worktree=True)
    repo.trigger("job")
    advice = "Review its proposal, routines/job; see `routines diff job`."
    assert advice in repo.json("why", "job")["fix"]
    repo.git("merge", "-q", "routines/job")
    assert advice not in repo.json("why", "job")["fix"]


def test_why_explains_a_routine_that_switched_itself_off(past, repo):
    past.arm(retries=0)
    for _ in range(3):
        past.run_once("timeout")
    answer = repo.json("why", "job")
    assert answer["last"][0].endswith("schedule: failed (timeout). So.")
    assert answer["next"] == ["It is off after 3 failures in a row, so nothing is due."]
    assert answer["fix"] == ["Switch it on with `routines enable job`."]


def test_why_explains_a_routine_that_was_never_enabled(repo):
    repo.routine("my job", "Do it.", frequency="daily")
    assert repo.routines("why", "my job").out.splitlines() == [
        "Last   It has never run.",
        "Next   It is off, so nothing is due.",
        "To do  Switch it on with `routines enable 'my job'`.",
    ]


def test_doctor_is_content_with_a_healthy_set_up(repo, claude):
    repo.routine("job", "Do it.", frequency="1h")
    repo.routines("enable", "job", "--no-warmup")
    del os.environ["ANTHROPIC_API_KEY"]  # the daemon has it, which is what counts
    out = repo.routines("doctor").out
    assert f"{shutil.which('claude')}, 2.1.358, paid by the API key" in out


def test_doctor_sees_a_login_that_the_daemon_lacks(repo, claude):
    key = os.environ.pop("ANTHROPIC_API_KEY")
    repo.routines("daemon", "start")
    os.environ["ANTHROPIC_API_KEY"] = key
    repo.routine("job", "Do it.", frequency="1h")
    assert "the daemon finds no login" in repo.routines("enable", "job", "--no-warmup").out
    assert "has no login" in problems(repo)["claude"]


def test_doctor_finds_each_problem_with_the_daemon_dead(past, repo, home):
    past.arm("late")
    past.run_once("auth", name="late")
    repo.routine("broken", timeout="soon")
    shutil.rmtree(home / "stand-ins")
    found = repo.routines("doctor", code=1).out
    for words in ("not running", "overdue since", "claude is held", "broken.md:2"):
        assert words in found
    assert "`claude` is not on the PATH" in found


def test_forget_drops_a_vanished_project(repo, tmp_path):
    gone = Repo.create(tmp_path / "gone")
    World(gone).arm(command="true")
    shutil.rmtree(gone.root)
    assert f"`routines forget {gone.root}`" in problems(repo)["project"]
    assert repo.routines("forget", gone.root).out == f"Forgot {gone.root}.\n"
    assert problems(repo) == {}


@pytest.mark.parametrize("command", [["history"], ["check"], ["secret", "list"], ["inbox"]])
def test_every_command_says_in_one_line_what_needs_a_person(past, repo, tmp_path, command):
    past.arm("failing", retries=0)
    for _ in range(3):
        past.run_once("error", name="failing")
    past.arm("late")
    past.write("late", permissions="full")
    past.advance(hours=1)
    for project in (repo, Repo(tmp_path)):
        assert project.routines(*command).err == (
            "Notice: late: overdue; failing: off after failing; late: changed since `enable`. "
            "`routines doctor` says what to do.\n"
        )


@pytest.mark.linux("systemd")
def test_the_systemd_unit_passes_systemds_own_check(repo, tmp_path):
    analyse = shutil.which("systemd-analyze") or skip_without("systemd-analyze")
    os.environ["PATH"] += ':/with space/100%/"quoted"/$x'
    os.environ.update(ANTHROPIC_API_KEY="sk-ant-dummy", XDG_RUNTIME_DIR=str(tmp_path))
    unit = tmp_path / "routines.service"
    unit.write_text(repo.routines("daemon", "install", "--print").out)
    checked = subprocess.run([analyse, "--user", "verify", unit], capture_output=True, check=False)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    for line in (f'ExecStart="{sys.executable}"', "Restart=on-failure", "KillMode=process"):
        assert line in unit.read_text()
    assert r':/with space/100%%/\"quoted\"/$x"' in unit.read_text()
    assert "sk-ant" not in unit.read_text()
    assert not service.is_installed()


@pytest.mark.linux("systemd")
def test_install_without_a_service_manager_says_so_and_keeps_the_daemon(repo):
    repo.routines("daemon", "start")
    assert "systemctl cannot be used here" in repo.routines("daemon", "install", code=1).err
    assert not service.is_installed()
    assert repo.json("daemon", "status")["running"]


@pytest.mark.linux("systemd")
def test_install_and_uninstall_drive_the_service_manager(repo, home, tmp_path):
    (tmp_path / "systemctl").write_text('#!/bin/sh\necho "$*" >> ~/calls\n[ "$2" != start ]\n')
    (tmp_path / "systemctl").chmod(0o755)
    os.environ["PATH"] += f":{tmp_path}"
    repo.routines("daemon", "install")
    assert str(paths.daemon_log()) in (home / ".config/systemd/user/routines.service").read_text()
    repo.routine("job", command="true", frequency="1h")
    assert "reboot" not in repo.routines("enable", "job").out
    repo.routines("daemon", "uninstall")
    assert not service.is_installed()
    calls = (home / "calls").read_text().splitlines()
    assert calls[:2] == ["--user daemon-reload", "--user enable --now routines.service"]
    assert calls[-1] == "--user disable --now routines.service"
