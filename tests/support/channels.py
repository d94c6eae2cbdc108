"""Fixtures in which alerts and messages have somewhere to go."""

import pytest

from tests.support.listener import Listener
from tests.support.world import World, configure


@pytest.fixture
def world(repo):
    configure('alerts = ["desktop"]')
    return World(repo)


@pytest.fixture
def listener():
    """The channels `team` and `pager`, of which the second gets alerts."""
    with Listener() as listener:
        listener.config = f"""
            alerts = ["pager"]
            [channels]
            team = "json://{listener.address}/team"
            pager = "json://{listener.address}/pager"
        """
        configure(listener.config)
        yield listener
