"""Failures that the simulation has found in what `gate` and `for_each` find."""

import pytest

from tests.simulation import events, people, sequences
from tests.simulation.settling import settle
from tests.simulation.specs import Spec
from tests.simulation.supervisors import Stop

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


def test_a_cut_is_told_though_the_supervisor_dies(new_world):
    world = new_world([Spec("a", gate="long")], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "own", Stop(1, from_job=True, dies=True))
    world.do(events.take_turn, "ann")
    [run] = world.clones["ann"].runs.values()
    assert run.warnings == ("the gate's output is cut after 267 lines, as it is over 8 KB.",)


def test_a_retry_does_not_repeat_an_item_that_a_reply_has_done(new_world):
    world = new_world([Spec("a", for_each="tickets", retries=1)], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "fail")
    world.do(people.reply, "ann", 0)
    world.do(events.advance, "ann")
    settle(world)
    assert [job.trigger for job in world.jobs] == ["schedule", "reply"]
    assert [item.state for item in world.clones["ann"].items] == ["done"]


def test_a_member_who_has_not_pulled_a_rename_repeats_no_item_by_hand(new_world):
    world = new_world([Spec("a", for_each="tickets", shared=True)], {"ann": "a", "bob": "a"})
    sequences.rename_and_carry_on(world, "ann", "a")
    world.do(people.trigger, "bob", "a")
    world.do(events.advance, "bob")
    assert [job.clone for job in world.jobs] == ["ann"]


def test_a_redo_after_a_reply_to_a_teammate_gets_the_whole_item(new_world):
    world = new_world([Spec("a", for_each="tickets", shared=True)], {"ann": "a", "bob": "a"})
    world.do(people.trigger, "ann", "a")
    world.do(events.advance, "ann")
    world.do(events.take_turn, "bob")
    world.do(people.reply, "bob", 0)
    world.do(events.advance, "bob")
    world.do(people.redo, "bob", "a", "t0")
    assert not world.clones["bob"].supervisors
