import os
import time

import pytest

from routines_runner.system import platform
from tests.support import agent_clis, isolation
from tests.support.fork_server import ForkServer
from tests.support.model_stub import ModelStub
from tests.support.repo import Repo

pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "channels",
        "crank",
        "folder",
        "keychain",
        "other_engines",
        "platforms",
        "programs",
        "sandbox",
        "skips",
        "subscription",
    )
]


@pytest.fixture(scope="session")
def search_path(tmp_path_factory):
    isolation.adopt_orphans()
    return isolation.programs_without_agents(tmp_path_factory.mktemp("bin"))


@pytest.fixture(scope="session")
def fork_server():
    server = ForkServer()
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def forked_runs(request, home, fork_server, monkeypatch):
    if request.config.getoption("--portable"):
        request.getfixturevalue("portable")
    if platform.current().has_fork_server:
        monkeypatch.setattr("routines_runner.supervisor.caller.launch", fork_server.launch)


@pytest.fixture(autouse=True)
def home(tmp_path, search_path):
    """Each test gets its own home, state and environment, and may leave no process behind."""
    home, outside = tmp_path / "home", dict(os.environ)
    home.mkdir()
    os.environ.clear()
    os.environ.update(
        HOME=str(home),
        ROUTINES_HOME=str(home / "routines"),
        PATH=str(search_path),
        TZ="UTC",
        LANG="C.UTF-8",
        GIT_CONFIG_NOSYSTEM="1",
    )
    time.tzset()
    before = isolation.descendants()
    yield home
    isolation.stop_daemon()
    survivors = isolation.kill_survivors(before)
    os.environ.clear()
    os.environ.update(outside)
    assert not survivors, f"processes outlived the test: {survivors}"


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")


@pytest.fixture
def stub():
    with ModelStub() as stub:
        yield stub


@pytest.fixture
def claude(stub, tmp_path):
    """Puts the pinned Claude Code on the PATH, aimed at the model stub, which it returns."""
    agent_clis.aim_claude_at(stub, tmp_path / "agents")
    return stub


def pytest_addoption(parser):
    parser.addoption(
        "--weeks", type=int, default=3, help="examples in the proposals' state machine"
    )
    parser.addoption("--seeds", type=int, default=1, help="how many seeds the simulation gets")
    parser.addoption("--first-seed", type=int, default=0, help="the first, and the chaos test's")
    parser.addoption("--worlds", type=int, default=2, help="how many it makes with each seed")
    parser.addoption("--shrink", action="store_true", help="shorten what makes it fail")
    parser.addoption("--kills", type=int, default=20, help="how often the chaos test kills")
    parser.addoption("--due-times", type=int, default=4, help="how long a team's daemons run")


_SLOW_PROGRAMS = {"claude", "codex", "gemini", "opencode", "fleet", "forge", "keychain", "page"}


def pytest_itemcollected(item):
    """Mark as slow each test that starts such a program, or a team of several clones."""
    engine = getattr(item, "callspec", None) and item.callspec.params.get("engine")
    if {*_SLOW_PROGRAMS, "team"} & {*item.fixturenames, engine}:
        item.add_marker(pytest.mark.slow)
