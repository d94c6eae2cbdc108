"""Failures that the simulation has found in how items are listed."""

import pytest

from tests.simulation import events, people, sequences
from tests.simulation.settling import settle
from tests.simulation.specs import Spec

pytestmark = pytest.mark.slow


def test_a_listing_from_another_branch_forgets_no_failed_item(new_world):
    specs = [Spec("a", deliver="push"), Spec("b", after="a", for_each="commits", deliver="branch")]
    world = new_world(specs, {"ann": "ab"})
    world.do(people.commit_note, "ann")
    world.do(people.trigger, "ann", "b")
    world.do(events.advance, "ann", "fail")
    sequences.work_through_the_night(world, "ann", 2, "succeed")
    settle(world)
    assert {job.item for job in world.jobs if job.ending == "succeed"} == {"", "n0", "n1"}
