"""Tests of what is chosen by operating system, and those that only Linux can run."""

import os
import sys

import pytest

from routines_runner.system import platform


def pytest_addoption(parser):
    parser.addoption(
        "--portable", action="store_true", help="take each of a Mac's choices that Linux can run"
    )


def pytest_runtest_setup(item):
    if sys.platform != "linux" and (marker := item.get_closest_marker("linux")):
        pytest.skip(f"it needs Linux, for {marker.args[0]}")


@pytest.fixture
def portable(home):
    """The test and all that it starts take each of a Mac's choices that Linux can run."""
    os.environ[platform.PORTABLE_VARIABLE] = "1"


@pytest.fixture
def macos(monkeypatch):
    """This process takes all of a Mac's choices. The test supplies the programs that those call."""
    monkeypatch.setattr(platform, "NATIVE", platform.MACOS)
