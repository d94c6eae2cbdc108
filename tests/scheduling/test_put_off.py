"""A run whose attempt could not begin goes back to the queue."""

import pytest

from routines_runner.models.plan import PutOff
from routines_runner.scheduling.settle import put_back


@pytest.fixture
def plan(world):
    world.arm()
    world.advance(hours=1)
    return world.store.plans.get(world.launched[0].id)


def put_off(world, plan):
    put_back(world.ctx, plan, PutOff("the remote", seconds=30))
    return world.store.runs.fresh(plan.run)


def test_it_says_what_it_waits_for(world, plan):
    run = put_off(world, plan)
    assert (run.verdict, run.summary) == ("queued", "Waiting for the remote.")


def test_it_has_had_no_attempt(world, plan):
    run = put_off(world, plan)
    assert (run.attempts, run.started_at) == (0, None)


def test_it_starts_again_only_after_the_wait(world, plan):
    put_off(world, plan)
    world.advance(seconds=29)
    assert world.verdicts() == ["queued"]
    world.advance(seconds=1)
    assert world.verdicts() == ["running"]


def test_it_ends_if_it_was_cancelled_meanwhile(world, plan):
    world.store.runs.update(plan.run, cancelling=True)
    assert put_off(world, plan).verdict == "cancelled"


def test_it_ends_if_its_routine_was_switched_off_meanwhile(world, plan):
    world.store.switches.update(world.switch(), enabled=False)
    assert put_off(world, plan).verdict == "cancelled (disabled)"
