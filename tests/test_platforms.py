"""`--portable` takes the paths of a Mac, and the project is fit to be tried on one."""

import subprocess
import sys
import tomllib

import psutil
import pytest
import yaml
from packaging.requirements import Requirement

from routines_runner.system import daemon_ipc
from tests.support.listener import Listener
from tests.support.manual import ROOT
from tests.support.missing import skip_without
from tests.support.processes import HOLD
from tests.support.waiting import eventually
from tests.support.world import configure

ACTIONLINT = ROOT / ".tools/bin/actionlint"
WORKFLOW = ROOT / ".github/workflows/tests.yml"


@pytest.fixture
def is_like_a_mac(request):
    return request.config.getoption("--portable") or sys.platform == "darwin"


@pytest.mark.slow
@pytest.mark.whole_program
def test_the_daemon_starts_and_marks_a_run_as_the_platform_does(repo, home, is_like_a_mac):
    command = f"echo $PPID $_ROUTINES_MARK > ~/facts; {HOLD}"
    repo.routine("job", command=command, frequency="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    eventually((home / "started").exists)
    supervisor, *mark = (home / "facts").read_text().split()
    is_fresh = "routines_runner.supervisor" in psutil.Process(int(supervisor)).cmdline()
    has_sessions = any(home.glob("routines/process-sessions/*"))
    (home / "go").touch()
    assert [is_fresh, bool(mark), has_sessions] == [is_like_a_mac] * 3


@pytest.mark.slow
@pytest.mark.whole_program
def test_a_macs_daemon_leaves_the_network_to_a_helper(repo, is_like_a_mac):
    helpers = []

    class NotesHelpers(Listener):
        def finish_request(self, *request):
            children = psutil.Process(daemon_ipc.daemon_pid()).children()
            helpers.extend(c for c in children if "routines_runner.messages.online" in c.cmdline())
            super().finish_request(*request)

    with NotesHelpers() as monitor:
        configure(f'heartbeat_url = "http://{monitor.address}/alive"')
        repo.routines("daemon", "start")
        eventually(lambda: monitor.received)
    assert bool(helpers) == is_like_a_mac


@pytest.mark.parametrize(
    ("system", "machine", "may_be_new"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_an_intel_mac_gets_a_cryptography_that_has_a_wheel(system, machine, may_be_new):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    there = {"sys_platform": system, "platform_machine": machine}
    ranges = [
        need.specifier
        for need in map(Requirement, project["dependencies"])
        if need.name == "cryptography" and (not need.marker or need.marker.evaluate(there))
    ]
    assert all("48.0.1" in allowed for allowed in ranges)
    assert all("49.0.0" in allowed for allowed in ranges) == may_be_new


def test_the_workflow_passes_actionlint():
    if not ACTIONLINT.exists():
        skip_without("actionlint")
    linted = subprocess.run([ACTIONLINT, WORKFLOW], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_the_workflow_runs_the_readmes_test_command():
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["tests"]["steps"]
    [command] = [step["run"] for step in steps if "pytest" in step.get("run", "")]
    assert f"\n{command}\n" in (ROOT / "README.md").read_text()
