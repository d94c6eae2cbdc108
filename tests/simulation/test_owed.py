"""What is owed to the remote, through deaths and outages and in a team."""

import pytest

from tests.simulation import events, people, settling
from tests.simulation.specs import Spec
from tests.simulation.supervisors import Stop

pytestmark = pytest.mark.slow
IN_THE_JOB = Stop(0, from_job=True)
BRANCH = "refs/heads/routines/a"


def team_with_a_proposal(new_world):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann")
    world.do(settling.do_chores, "bob")
    return world


def come_back(world, name):
    world.do(events.set_online, name, True)
    world.do(events.wait, 5)
    world.do(settling.do_chores, name)


def test_a_teammate_who_deletes_their_branch_rejects_nothing(new_world):
    world = team_with_a_proposal(new_world)
    world.do(people.delete_branch, "bob", "a")
    world.do(people.look_at, "bob", ["inbox"])
    world.do(settling.do_chores, "bob")
    world.do(settling.do_chores, "ann")
    assert [len(clone.pending) for clone in world.clones.values()] == [1, 1]


@pytest.mark.parametrize("command", [["diff", "a"], ["memory", "a"]])
def test_a_member_who_is_offline_waits_only_once(new_world, command):
    world = team_with_a_proposal(new_world)
    world.do(events.set_online, "bob", False)
    world.do(people.look_at, "bob", command)  # which counts the requests
    assert world.clones["bob"].routines(*command).err


def test_a_rejection_that_was_made_offline_reaches_the_remote_and_the_team(new_world):
    world = team_with_a_proposal(new_world)
    world.do(events.set_online, "bob", False)
    world.do(people.reject, "bob", "a")
    come_back(world, "bob")
    world.do(settling.do_chores, "ann")
    assert (BRANCH in world.remote_refs, world.clones["ann"].pending) == (False, [])


def team_with_a_push_owed(new_world):
    world = team_with_a_proposal(new_world)
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "own", IN_THE_JOB)
    world.do(events.set_online, "ann", False)
    world.do(events.advance, "ann")
    return world


def test_a_late_push_does_not_bring_back_what_a_teammate_has_rejected(new_world):
    world = team_with_a_push_owed(new_world)
    world.do(people.reject, "bob", "a")
    come_back(world, "ann")
    assert BRANCH not in world.remote_refs


def test_what_a_teammate_accepted_without_is_proposed_anew(new_world):
    world = team_with_a_push_owed(new_world)
    world.do(people.accept, "bob", "a")
    come_back(world, "ann")
    world.do(settling.do_chores, "ann")
    world.do(settling.do_chores, "bob")
    [proposal] = world.clones["bob"].pending
    assert world.jobs[-1].token in world.tokens_in(world.remote, proposal.pushed)


def test_an_item_whose_push_failed_is_pushed_later(new_world):
    world = new_world([Spec("a", deliver="push", for_each="tickets")], {"ann": "a"})
    world.do(events.set_online, "ann", False)
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann")
    come_back(world, "ann")
    assert f"{BRANCH}--t0" in world.remote_refs


@pytest.mark.exhaustive
@pytest.mark.parametrize("effects", range(20, 80, 5))
def test_a_death_while_a_run_ends_loses_no_debt(new_world, effects):
    world = new_world([Spec("a", deliver="pr", notify=True)], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "own", Stop(effects, from_job=True, dies=True))
    settling.settle(world)
