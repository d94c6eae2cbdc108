from datetime import timedelta

import pytest

from routines_runner.models.runs import Request, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.operations import verbs
from routines_runner.scheduling.overview import Overviews
from routines_runner.scheduling.queue import queue_event
from routines_runner.views.notices import notice
from tests.support.world import configure

ON_EVENTS = {"frequency": "manual", "watch": "x"}


@pytest.fixture
def fire(world):
    configure('alerts = ["desktop"]\nmax_events_per_hour = 3')

    def fire(count, minutes_apart=1):
        for _ in range(count):
            queue_event(world.ctx, world.switch(), Trigger.WATCH, new_run_id(), Request())
            world.advance()
            if world.store.runs.running():
                world.finish()
            world.advance(minutes=minutes_apart)
        return world.verdicts()

    return fire


def test_an_agent_that_fires_too_often_is_held_with_one_alert_until_it_is_enabled(world, fire):
    world.arm(**ON_EVENTS)
    fire(5), world.advance(days=1)
    assert fire(1) == ["succeeded"] * 3 + ["waiting"] * 3
    assert world.alerts() == ["job is held, as it fires too often"]
    overview = Overviews(world.ctx).one("job")
    assert (overview.state, overview.reason) == ("held", "runaway")
    assert "job: held for firing too often" in notice(world.ctx)
    world.arm(**ON_EVENTS), world.advance()
    assert world.verdicts()[3:] == ["running", "queued", "queued"]


def test_enable_says_how_many_runs_it_lets_go(world, fire, crank):
    world.arm(**ON_EVENTS)
    fire(5)
    said = world.repo.routines("enable", "job", "--no-warmup").out
    assert "2 runs had waited; `routines cancel job` drops them." in said


def test_a_person_can_let_one_run_through(world, fire):
    world.arm(**ON_EVENTS)
    fire(5)
    verbs.approve(world.ctx, world.runs()[3].id), world.advance()
    assert world.verdicts()[3:] == ["running", "waiting"]


def test_events_within_the_rate_go_on(world, fire):
    world.arm(**ON_EVENTS)
    assert fire(6, minutes_apart=21) == ["succeeded"] * 6


def test_events_count_when_they_start_however_long_they_queued(world, fire):
    switch = world.arm(**ON_EVENTS)
    for _ in range(5):
        queue_event(world.ctx, switch, Trigger.WATCH, new_run_id(), Request())
        world.now += timedelta(seconds=1)
    world.advance(hours=2)
    for _ in range(3):
        world.finish(), world.advance()
    assert world.verdicts()[:4] == ["succeeded"] * 3 + ["waiting"]


def test_a_command_is_never_held(world, fire):
    world.arm(command="true", **ON_EVENTS)
    assert fire(5) == ["succeeded"] * 5
