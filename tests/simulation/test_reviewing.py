"""The steps of a review, in an order that chance would seldom find."""

import pytest

from tests.simulation import events, people
from tests.simulation.settling import settle
from tests.simulation.specs import Spec

pytestmark = pytest.mark.slow


def run_once(world, change="own"):
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", change)


def test_a_shared_proposal_is_mended_thinned_and_verified(new_world):
    spec = Spec("a", deliver="push", shared=True, verify=True, daily_budget=5)
    world = new_world([spec], {"ann": "a", "bob": "a"})
    bob = world.clones["bob"]
    run_once(world, "contested")
    run_once(world)
    world.do(people.drop, "ann", 1)
    world.do(people.commit_conflict, "ann")
    world.do(people.pull_and_push, "ann")
    world.do(people.mend, "ann", "a")
    world.do(events.advance, "ann")
    world.do(people.pull_and_push, "bob")
    world.do(events.take_turn, "bob")
    world.do(people.accept_all, "bob")
    first, _, mending = world.jobs
    assert world.tokens_in(bob.repo, bob.refs["refs/heads/main"]) == {first.token, mending.token}
    assert first.token in bob.repo.git("show", "main:contested.txt")
    assert [run.succeeded for run in bob.runs.values() if run.is_try] == [True]
    settle(world)


def test_a_banned_change_stays_out_of_the_base(new_world):
    world = new_world([Spec("a", deliver="branch", verify=True)], {"ann": "a"})
    run_once(world)
    world.do(people.ban_a_change, "ann", "a")
    world.do(people.accept, "ann", "a")
    assert len(world.clones["ann"].pending) == 1


def test_max_pending_loses_no_item(new_world):
    world = new_world(
        [Spec("a", deliver="branch", for_each="tickets", max_pending=2)], {"ann": "a"}
    )
    world.do(events.open_tickets, 3)
    run_once(world)
    world.do(events.take_turn, "ann")
    world.do(events.advance, "ann")
    world.do(events.take_turn, "ann")
    assert len(world.jobs) == 2
    settle(world)
    assert len(world.jobs) == 4
