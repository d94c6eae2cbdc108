"""Failures that the simulation has found, each as the few steps that bring it about."""

import pytest

from routines_runner.proposals.news import News
from routines_runner.proposals.paying import pay
from tests.simulation import events, people
from tests.simulation.settling import settle
from tests.simulation.specs import Spec
from tests.simulation.supervisors import Stop

pytestmark = pytest.mark.slow
IN_THE_JOB = Stop(0, from_job=True)


def verdicts(world, name="ann"):
    return [run.verdict for run in world.clones[name].runs.values()]


@pytest.mark.parametrize("deliver", [None, "branch"])
def test_a_success_on_a_full_disk_is_recorded_once_there_is_room(new_world, deliver):
    world = new_world([Spec("a", for_each="tickets", deliver=deliver)], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "own", IN_THE_JOB)
    world.do(events.set_disk_full, "ann", True)
    world.do(events.advance, "ann")
    world.do(events.set_disk_full, "ann", False)
    world.do(events.advance, "ann")
    assert verdicts(world) == ["succeeded"]
    assert [item.state for item in world.clones["ann"].items] == ["done"]
    assert len(world.clones["ann"].pending) == bool(deliver)


def test_a_run_that_was_put_off_keeps_no_other_from_starting(new_world):
    world = new_world([Spec("a", shared=True), Spec("b")], {"ann": "a"})
    world.do(events.set_online, "ann", False)
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "own", Stop(0, from_record=True))
    world.do(events.wait, 10)
    world.do(people.trigger, "ann", "b")
    world.do(events.take_turn, "ann")
    assert "b" in [each.run.routine for each in world.clones["ann"].supervisors]


def test_a_run_says_where_the_changes_are_that_a_conflict_has_left_out(new_world):
    world = new_world([Spec("a", deliver="branch")], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann", "succeed", "contested")
    world.do(people.commit_conflict, "ann")
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann")
    _, second = world.clones["ann"].runs.values()
    assert second.warnings[0].endswith(f"they are at refs/routine-runs/{second.id}/left-out.")


def test_a_run_that_a_full_disk_kept_from_starting_is_no_crash(new_world):
    world = new_world([Spec("a", for_each="tickets")], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.set_disk_full, "ann", True)
    world.do(events.advance, "ann")
    world.do(events.set_disk_full, "ann", False)
    settle(world)
    assert "succeeded" in verdicts(world)
    assert "failed (interrupted)" not in verdicts(world)


def test_a_machine_that_slept_before_its_claim_respects_a_later_one(new_world):
    specs = [Spec("a", for_each="tickets", shared=True)]
    world = new_world(specs, {"ann": "a", "bob": "a"})
    world.do(people.trigger, "bob", "a")
    world.do(events.wait, 30 * 60)
    world.do(people.trigger, "ann", "a")
    world.do(events.advance, "ann", "succeed", "own", Stop(1, from_job=True))
    world.do(events.advance, "bob")
    assert [job.clone for job in world.jobs] == ["ann"]


def test_a_teammates_run_is_followed_though_the_repository_has_moved_since(new_world):
    specs = [Spec("a", shared=True), Spec("b", after="a", shared=True)]
    world = new_world(specs, {"ann": "ab", "bob": "a"})
    world.do(events.next_hour, "bob")
    world.do(events.advance, "bob")
    world.do(people.move_repository, "ann")
    settle(world)
    assert [(job.clone, job.letter) for job in world.jobs] == [("bob", "a"), ("ann", "b")]


def test_a_member_who_has_switched_off_still_hears_the_verdict(new_world):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann")
    world.do(people.disable, "ann", "a")
    world.do(people.reject, "bob", "a")
    world.do(events.take_turn, "ann")
    assert [proposal.state for proposal in world.clones["ann"].proposals] == ["rejected"]


def test_a_run_that_could_not_be_claimed_for_an_hour_becomes_the_teammates(new_world):
    world = new_world([Spec("a", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.set_online, "bob", False)
    world.do(events.take_turn, "bob")
    world.do(events.wait, 60)
    world.do(events.next_hour, "bob")
    world.do(events.advance, "bob")
    world.do(events.take_turn, "ann")
    world.do(events.advance, "ann")
    assert [message.kind for message in world.clones["bob"].messages] == ["alert"]
    settle(world)
    [job] = world.jobs
    assert world.clones["bob"].runs[job.run].elsewhere.member == "ann"


def test_a_clock_that_was_set_back_makes_no_run_too_late(new_world):
    world = new_world([Spec("a", shared=True, deliver="push")], {"ann": "a"})
    world.do(events.next_hour, "ann")
    world.do(events.advance, "ann")
    world.do(events.set_clock, -2)
    world.do(events.set_online, "ann", False)
    world.do(people.trigger, "ann", "a")
    world.do(events.advance, "ann")
    assert verdicts(world) == ["succeeded", "succeeded"]


@pytest.mark.parametrize("verdict", [people.accept, people.reject])
def test_a_verdict_does_not_cover_what_a_teammate_has_just_pushed(new_world, verdict):
    world = new_world([Spec("a", deliver="push", shared=True)], {"ann": "a", "bob": "a"})
    world.do(events.next_hour, "bob")
    world.do(events.advance, "bob")
    world.do(events.set_online, "bob", False)
    world.do(people.trigger, "bob", "a")
    world.do(events.advance, "bob")
    world.do(events.set_online, "bob", True)
    world.do(push_but_tell_nobody, "bob")
    world.do(verdict, "ann", "a")
    settle(world)
    for clone in world.clones.values():
        tip = clone.refs["refs/heads/routines/a"]
        assert world.jobs[-1].token in world.tokens_in(clone.repo, tip)


def push_but_tell_nobody(clone):
    [debt] = clone.ctx.store.debts.all()
    [proposal] = clone.pending
    pay(clone.ctx, debt, proposal.terms, News(clone.ctx))
