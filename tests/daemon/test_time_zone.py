import os
import sys
from datetime import timedelta

import pytest
import tzlocal

from routines_runner.daemon import time_zone
from routines_runner.scheduling.overview import Overviews
from routines_runner.system import daemon_ipc
from tests.support.world import World


@pytest.fixture
def travel(repo):
    """A world at 08:00 in UTC, and a way to take it to another zone."""
    world = World(repo)

    def to(zone):
        os.environ["TZ"] = zone
        tzlocal.reload_localzone()
        time_zone.follow(world.store, world.ctx.settings, world.now)
        return world

    yield to
    to("UTC")


def test_only_routines_that_name_no_zone_follow_the_machine(travel):
    world = travel("UTC")
    world.arm("local", frequency="daily:09:00", pin=True)
    world.arm("named", frequency="daily:09:00", timezone="UTC")
    world.arm("interval", frequency="5h")
    travel("America/New_York")
    routines = Overviews(world.ctx).all()
    assert {r.name: r.next_run.hour for r in routines} == {"local": 14, "named": 9, "interval": 13}
    assert [problem for routine in routines for problem in routine.problems] == []


def test_a_time_that_passed_on_the_way_is_caught_up(travel):
    world = travel("UTC")
    world.arm(frequency="daily:09:00")
    world.now += timedelta(hours=3)
    travel("America/New_York").advance(seconds=1)
    assert (world.verdicts(), world.switch().next_due.hour) == (["running"], 14)


def test_the_daemon_starts_again_when_the_zone_is_set(tmp_path, run_daemon):
    (link := tmp_path / "localtime").touch()
    patch = f"from routines_runner.daemon import time_zone; time_zone.ZONE_FILE = {str(link)!r}"
    argv = [sys.executable, "-P", "-c", f"{patch}; import routines_runner.daemon.__main__"]
    daemon = run_daemon(argv)
    link.unlink()
    daemon_ipc.wake()
    assert "the time zone was set" in daemon.stderr.readline()
    assert "has started" in daemon.stderr.readline()
