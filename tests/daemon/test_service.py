import getpass
import os
import plistlib
import sys

import pytest

from routines_runner.daemon import service
from routines_runner.errors import RoutinesError
from routines_runner.system import platform


def test_launchd_is_given_a_label_that_is_unloaded_and_enabled(macos, program, home):
    (home / "loaded").touch(), (home / "disabled").touch()
    launchctl = """cd; case "$1 $2" in
        "print gui/"*/*) rm loaded ;;  # the job is there for one more look
        enable*) rm disabled ;;
        bootstrap*) [ ! -e loaded ] && [ ! -e disabled ] || exit 5 ;;
    esac"""
    program("launchctl", launchctl)
    service.install()
    agent = plistlib.loads(service.service_file().read_bytes())
    assert agent["EnvironmentVariables"]["USER"] == getpass.getuser()


def test_launchd_restarts_the_daemon_on_failure_and_leaves_its_runs_alive(macos, repo):
    agent = plistlib.loads(repo.routines("daemon", "install", "--print").out.encode())
    assert agent["ProgramArguments"][0] == sys.executable
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert (agent["KeepAlive"], agent["AbandonProcessGroup"]) == ({"SuccessfulExit": False}, True)


def test_launchd_does_not_throttle_the_daemon(macos):
    assert plistlib.loads(service.definition().encode())["ProcessType"] == "Interactive"


def test_without_a_desktop_session_install_says_what_to_do(macos, program):
    program("launchctl", "exit 125")
    with pytest.raises(RoutinesError, match="over SSH; log in on the Mac's own screen"):
        service.install()
    assert not service.is_installed()


@pytest.mark.parametrize("system", [platform.LINUX, platform.MACOS], ids=["linux", "macos"])
def test_doctor_sees_that_the_services_program_has_gone(repo, home, monkeypatch, system):
    monkeypatch.setattr(platform, "NATIVE", system)
    service.service_file().parent.mkdir(parents=True)
    service.service_file().write_text(service.definition())
    repo.routines("doctor")
    service.service_file().write_text(service.definition().replace(sys.executable, f"{home}/gone"))
    assert f"it starts {home}/gone, which is gone" in repo.routines("doctor", code=1).out
