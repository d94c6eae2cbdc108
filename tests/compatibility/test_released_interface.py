from importlib.metadata import entry_points
from importlib.util import find_spec

import pytest

from routines_runner import __version__
from tests.compatibility.interface import interface
from tests.compatibility.snapshots import HERE

# An installed service, or a daemon or worker of an earlier release, starts or imports these.
ENTRY_POINTS = (
    "__main__",
    "daemon.__main__",
    "daemon.lifecycle",
    "fleet.__main__",
    "fleet.attempt",
    "supervisor.__main__",
    "supervisor.caller",
    "supervisor.forks",
    "web.__main__",
)


def test_all_that_a_release_offered_is_still_there(repo):
    files = HERE.glob("interface-*.txt")
    released = {fact for file in files for fact in file.read_text().splitlines()}
    assert "option routines -C takes a value" in released
    assert sorted(released - interface(repo)) == []


def test_the_latest_release_has_its_interface_on_file():
    assert (HERE / f"interface-{__version__}.txt").exists(), "interface.py says how to write it"


@pytest.mark.parametrize("module", ENTRY_POINTS)
def test_a_released_entry_point_is_still_there(module):
    assert find_spec(f"routines_runner.{module}")


def test_an_installed_script_finds_its_function():
    [script] = entry_points(group="console_scripts", name="routines")
    assert script.value == "routines_runner.cli.main:main"
    assert callable(script.load())
