"""Failures that the simulation has found in what members do while they are offline."""

import pytest

from tests.simulation import events, people
from tests.simulation.settling import settle
from tests.simulation.specs import Spec

pytestmark = pytest.mark.slow


def run_by_hand(world, name, change="own"):
    world.do(people.trigger, name, "a")
    world.do(events.advance, name, "succeed", change)


@pytest.mark.parametrize("has_a_proposal", [False, True])
def test_what_a_member_proposed_offline_joins_what_a_teammate_pushed(new_world, has_a_proposal):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    if has_a_proposal:
        run_by_hand(world, "ann")
    world.do(events.set_online, "ann", False)
    run_by_hand(world, "ann")
    run_by_hand(world, "bob")
    world.do(events.set_online, "ann", True)
    world.do(events.set_disk_full, "ann", True)
    world.do(events.take_turn, "ann")
    settle(world)
    pushed = world.tokens_in(world.remote, world.remote_refs["refs/heads/routines/a"])
    assert pushed == {job.token for job in world.jobs}


def test_offline_work_that_conflicts_with_a_teammates_is_reported(new_world):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.set_online, "ann", False)
    run_by_hand(world, "ann", "contested")
    run_by_hand(world, "bob", "contested")
    settle(world)
    warnings = world.clones["ann"].runs[world.jobs[0].run].warnings
    assert "a teammate pushed to routines/a first" in warnings[-1]


def test_offline_work_outlasts_the_deletion_of_its_branch(new_world):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.set_online, "ann", False)
    run_by_hand(world, "ann")
    world.do(people.delete_branch, "ann", "a")
    run_by_hand(world, "bob")
    settle(world)
    pushed = world.tokens_in(world.remote, world.remote_refs["refs/heads/routines/a"])
    assert pushed == {job.token for job in world.jobs}
