"""A newer installation beside this one: a copy of the package, with one more schema step."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import msgspec
import pytest

from routines_runner.daemon import service
from routines_runner.store.schema import MIGRATIONS
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PACKAGE = Path(service.__file__).parents[1]


class Installation:
    def __init__(self, folder, project):
        venv.create(folder, symlinks=True)
        [site] = folder.glob("lib/*/site-packages")
        (site / "libraries.pth").write_text(str(Path(msgspec.__file__).parents[1]))
        self.package = shutil.copytree(PACKAGE, site / PACKAGE.name)
        self.python = folder / "bin/python"
        self.project = project

    def upgrade(self):
        with (self.package / "store/schema.py").open("a") as schema:
            schema.write('MIGRATIONS += ("CREATE TABLE newer (id);",)\n')
        (self.package / "__init__.py").touch()

    def run(self, *arguments, code=0):
        argv = [self.python, "-P", *arguments]
        done = subprocess.run(argv, cwd=self.project, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    def routines(self, *arguments, code=0):
        return self.run("-m", "routines_runner", *arguments, code=code)


@pytest.fixture
def other(tmp_path, repo):
    return Installation(tmp_path / "other", repo.root)


@pytest.fixture
def newer(other):
    other.upgrade()
    return other


@pytest.fixture
def older_daemon(repo):
    repo.routines("daemon", "start")
    return daemon_ipc.daemon_pid()


@pytest.fixture
def older_service(program):
    """It is stopped, and would start at the next login."""
    Store()
    service.service_file().parent.mkdir(parents=True)
    service.service_file().write_text(service.definition())
    program("systemctl", '[ "$2" != start ]')


def test_a_command_leaves_the_state_to_the_older_daemon(repo, newer, older_daemon):
    assert "`routines daemon restart` to take it over" in newer.routines("list", code=1)
    repo.routines("daemon", "status", "--check")


def test_restart_takes_the_daemon_over(repo, newer, older_daemon):
    repo.routine("job", command="touch ran", frequency="1s")
    repo.routines("enable", "job", "--no-warmup")
    newer.routines("daemon", "restart")
    (repo.root / "ran").unlink(missing_ok=True)
    eventually((repo.root / "ran").exists)
    newer.routines("disable", "job")
    assert daemon_ipc.daemon_pid() != older_daemon


def test_a_run_cannot_take_the_daemon_over(newer, older_daemon):
    os.environ["ROUTINE_RUN_ID"] = "0123456789"
    assert "only a person" in newer.routines("daemon", "restart", code=2)
    assert daemon_ipc.daemon_pid() == older_daemon


def test_a_daemon_that_cannot_use_the_state_is_unwell(newer, older_daemon):
    newer.run("-c", "from routines_runner.store.state import *; Store(Conversion.AT_ONCE)")
    assert "another release" in newer.routines("daemon", "status", "--check", code=1)


def test_a_command_leaves_the_state_to_the_older_service(newer, older_service):
    assert "the service that starts" in newer.routines("list", code=1)


@pytest.mark.linux("systemd")
def test_restart_takes_the_service_over(newer, older_service):
    newer.routines("daemon", "restart")
    assert str(newer.python) in service.service_file().read_text()
    newer.routines("daemon", "status", "--check")


def test_after_an_upgrade_in_place_a_command_works_at_once(other):
    other.routines("daemon", "start")
    pid = daemon_ipc.daemon_pid()
    other.upgrade()
    other.routines("list")
    eventually(lambda: daemon_ipc.knows_schema(pid, len(MIGRATIONS) + 1))
