import os
import socket
import sys

import pytest

from routines_runner.daemon import environment, service
from routines_runner.models.project import Project
from routines_runner.views.timer_environment import folder_warning
from tests.support.repo import log_of
from tests.support.world import World, configure

ACCESS = {
    "CLAUDE_CODE_USE_BEDROCK": "1",
    "AWS_PROFILE": "work",
    "AWS_BEARER_TOKEN_BEDROCK": "bedrock-token",
    "GH_TOKEN": "github-token",
    "GIT_SSH_COMMAND": "ssh -i ~/key",
    "HTTPS_PROXY": "http://me:word@127.0.0.1:9",
}


@pytest.fixture
def service_manager(program):
    """A `systemctl` that starts the daemon with none of the caller's variables."""
    env = 'env -i HOME="$HOME" ROUTINES_HOME="$ROUTINES_HOME" PATH="$PATH" TZ=UTC'
    start = f"setsid {env} {sys.executable} -P -m routines_runner.daemon >/dev/null 2>&1 &"
    program("systemctl", f'if [ "$2" = start ]; then {start} fi')


@pytest.mark.parametrize("how", ["start", "install"])
@pytest.mark.linux("systemd")
def test_logins_and_proxies_reach_automatic_runs(repo, home, service_manager, how):
    os.environ.update(ACCESS, AZURE_CLIENT_SECRET="unused")
    repo.routines("daemon", how)
    del os.environ["AZURE_CLIENT_SECRET"]
    repo.routine("job", command="env | tee ~/got", frequency="1h")
    assert "Missing" not in repo.routines("enable", "job", "--warmup", "0s").out
    assert "-token" not in log_of(repo.ended("job")[0])
    got = dict(line.split("=", 1) for line in (home / "got").read_text().splitlines())
    assert (got.items() >= ACCESS.items(), "AZURE_CLIENT_SECRET" in got) == (True, False)


@pytest.mark.linux("systemd")
def test_a_service_keeps_them_in_a_private_file_that_restart_renews(repo, service_manager):
    os.environ.update(ACCESS)
    assert "GH_TOKEN, GIT_SSH_COMMAND, HTTPS_PROXY" in repo.routines("daemon", "install").out
    assert [name for name in ACCESS if name in service.service_file().read_text()] == []
    assert environment.saved_file().stat().st_mode & 0o777 == 0o600
    os.environ["GH_TOKEN"] = "new"
    assert environment.of_daemon()["GH_TOKEN"] == "github-token"
    repo.routines("daemon", "restart")
    assert environment.of_daemon()["GH_TOKEN"] == "new"
    repo.routines("daemon", "uninstall")
    assert not environment.saved_file().exists()


def test_enable_names_what_automatic_runs_will_lack(repo):
    repo.routines("daemon", "start")
    os.environ.update(GH_TOKEN="a", AWS_PROFILE="b", DATABASE="c", SHARED="d", UNUSED="e")
    configure('[env]\nSHARED = "d"')
    repo.routine("job", command='echo "$DATABASE ${SHARED} $HOME $PATH"', frequency="1h")
    said = " ".join(repo.routines("enable", "job", "--no-warmup").out.split())
    assert "lacks this shell's GH_TOKEN; `routines daemon restart`" in said
    assert "do not get this shell's AWS_PROFILE, DATABASE. " in said


def test_who_pays_counts_a_cloud_and_the_routines_own_login(repo, claude, crank):
    offline = {"ANTHROPIC_BEDROCK_BASE_URL": claude.url, "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", **offline}
    configure('[env]\nAWS_EC2_METADATA_DISABLED = "true"')
    enabled = crank.enable("job", "Do it.", frequency="1h", env=env)
    assert "Paid by your Amazon Bedrock account" in enabled.out
    assert "paid by your Amazon Bedrock account" in repo.routines("doctor", code=None).out


def test_doctor_names_an_ssh_agent_that_has_died(repo, home, monkeypatch):
    monkeypatch.chdir(home)  # a socket's path must be short
    os.environ["SSH_AUTH_SOCK"] = "agent"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("agent"), agent.listen()
        assert "SSH agent" not in repo.routines("doctor").out
    assert "SSH agent at agent is dead" in repo.routines("doctor").out


def test_a_per_shell_path_entry_is_resolved_and_an_old_one_is_named(repo, home):
    (link := home / "fnm_multishells/123_456").parent.mkdir()
    link.symlink_to(home / "node-22")
    os.environ["PATH"] += f":{link}/bin"
    world = World(repo)
    switch = world.arm(command="true")
    assert switch.search_path.endswith(f":{home}/node-22/bin")
    world.store.database.execute("UPDATE switches SET search_path = ?", os.environ["PATH"])
    assert f"its PATH has {link}/bin" in repo.routines("doctor", code=None).out


@pytest.mark.parametrize(
    ("folder", "warned"), [("Desktop/app", True), (".", True), ("code/app", False)]
)
def test_a_project_in_a_folder_that_macos_guards_is_warned_of(macos, home, folder, warned):
    project = Project(str(home / folder))
    assert bool(folder_warning(project)) == warned
