import os

import pytest

from routines_runner.daemon import control
from tests.support.team import Team


@pytest.fixture
def team(tmp_path, fork_server, monkeypatch):
    """With no daemon: a test takes each member's steps."""
    monkeypatch.setattr(control, "start", os.getpid)
    return Team(tmp_path, fork_server)
