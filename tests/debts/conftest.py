from contextlib import contextmanager

import pytest

from routines_runner.debts.paying import pay_due
from routines_runner.system import clock
from tests.proposals.conftest import forge, job, pushing, remote
from tests.support.world import World

__all__ = ["forge", "job", "pushing", "remote"]


class Daemon(World):
    def after(self, **delta):
        """Let that time pass, and pay what is due."""
        self.advance(**delta)
        pay_due(self.store, self.ctx.settings, self.now)


@pytest.fixture
def daemon(repo):
    return Daemon(repo, clock.now())


@pytest.fixture
def outage(remote):
    """A block in which the remote is not there."""

    @contextmanager
    def block():
        away = remote.root.rename(remote.root.with_name("away"))
        yield
        away.rename(remote.root)

    return block()
