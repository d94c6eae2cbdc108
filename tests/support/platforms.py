"""Tests of what is chosen by operating system."""

import pytest

from routines_runner.system import platform


@pytest.fixture
def macos(monkeypatch):
    """This process takes a Mac's choices. The test supplies the programs that those call."""
    monkeypatch.setattr(platform, "NATIVE", platform.MACOS)
