"""A key is done once across a team, and with `answers: true` any member can review."""

import json

import pytest
from msgspec.structs import replace

from routines_runner.team.exchange import exchange
from routines_runner.team.record import SharedRequest
from tests.actions.desk import Desk, block
from tests.support.repo import warnings_of

ANSWERS = {"answers": True}


@pytest.fixture
def desk(tmp_path):
    desk = Desk(None, tmp_path)
    desk.will_say(block())
    return desk


def two(team, desk, mail=None, **keys):
    keys = {"command": desk.says, "worktree": True, "deliver": "none"} | keys
    return team.of_two(actions=desk.mail(**mail or {}), **keys)


def take_turns(team, *members):
    for member in members:
        team.advance(hours=1)
        member.turn()


def hear(member):
    """Its daemon finds that the due time is taken, and then polls."""
    member.turn()
    member.poll()


def waiting(member):
    return [entry for entry in member.json("inbox") if entry["kind"] == "action"]


def decide(member, verb, *options, code=0):
    [entry] = waiting(member)
    return member.routines(verb, entry["id"], *options, code=code)


def test_a_key_that_one_member_has_done_is_not_done_by_the_next(team, desk):
    take_turns(team, *two(team, desk, {"send": "auto"}))
    assert len(desk.sent()) == 1


def test_two_members_who_accept_the_same_key_do_it_once(team, desk):
    ann, bob = two(team, desk)
    take_turns(team, ann, bob)
    decide(ann, "accept")
    assert "is done already" in decide(bob, "accept", code=2).err
    assert (len(desk.sent()), waiting(bob)) == (1, [])


def test_a_declined_key_leaves_every_inbox(team, desk):
    ann, bob = two(team, desk)
    take_turns(team, ann, bob)
    decide(ann, "reject", "--reason", "Not a bug")
    bob.poll()
    assert waiting(bob) == []


@pytest.mark.parametrize(("ending", "is_free"), [("kill -9 $$", False), ("exit 1", True)])
def test_a_teammate_can_do_it_only_if_the_first_try_surely_failed(team, desk, ending, is_free):
    ann, bob = two(team, desk, {"run": f"[ $(basename $PWD) = bob ] || {ending}; {desk.records}"})
    take_turns(team, ann, bob)
    decide(ann, "accept", code=1)
    decide(bob, "accept", code=0 if is_free else 1)
    assert len(desk.sent()) == is_free


def test_nothing_is_done_while_the_team_cannot_be_asked(team, desk):
    ann, _ = two(team, desk)
    take_turns(team, ann)
    with team.offline():
        assert "the team was not reached" in decide(ann, "accept", code=1).out
    assert desk.sent() == []


def test_a_clone_that_has_not_joined_does_none(team, desk):
    two(team, desk, {"send": "auto"})
    cy = team.member("cy")
    cy.trigger("job")
    assert "enable job to join it" in warnings_of(waiting(cy)[0])
    assert desk.sent() == []


def test_by_default_no_text_of_a_waiting_request_is_pushed(team, desk):
    ann, _ = two(team, desk)
    take_turns(team, ann)
    assert "Hello" not in json.dumps(team.record())
    assert team.record()["format"] == 1


def test_any_member_can_accept_what_another_machine_found(team, desk):
    ann, bob = two(team, desk, shared=ANSWERS)
    take_turns(team, ann)
    hear(bob)
    decide(bob, "accept")
    ann.poll()
    assert (desk.sent(), waiting(ann)) == (["ann@example.com: Hello."], [])


def test_one_members_run_updates_and_withdraws_anothers_request(team, desk):
    ann, bob = two(team, desk, shared=ANSWERS)
    take_turns(team, ann)
    desk.will_say(block("Changed."))
    take_turns(team, bob)
    hear(ann)
    assert [entry["text"] for entry in waiting(ann)] == ["Changed."]
    desk.will_say(block("Fixed.", withdraw="true"))
    take_turns(team, bob)
    hear(ann)
    assert waiting(ann) == []


def test_a_pushed_request_must_fit_the_members_own_terms_and_waits_for_a_person(team, desk):
    desk.will_say("Nothing.")
    ann, bob = two(team, desk, {"send": "auto"}, shared=ANSWERS)
    take_turns(team, ann)

    def plant(record):
        run = record.runs[-1].run
        planted = {
            "mail fits": SharedRequest(run, args={"to": "eve@example.com"}),
            "mail wider": SharedRequest(run, args={"to": "eve@example.com; ls"}),
            "issue other": SharedRequest(run, "Not declared"),
        }
        return replace(record, memory=replace(record.memory, waiting=planted))

    with ann.ctx() as ctx:
        exchange(ctx, ctx.switch("job"), plant)
    hear(bob)
    assert ([entry["request"]["key"] for entry in waiting(bob)], desk.sent()) == (["fits"], [])


def test_a_teammates_answer_is_in_the_inbox_once(team):
    ann, bob = team.of_two(command="echo One; echo Two", shared=ANSWERS)
    take_turns(team, ann)
    hear(bob)
    [entry] = bob.json("inbox")
    assert (entry["kind"], entry["text"]) == ("answer", "One\nTwo")
    bob.routines("accept", entry["id"])
    bob.poll()
    assert bob.json("inbox") == []


def test_a_teammates_question_comes_whole(team):
    asks = "echo Some context; echo A or B?; echo Routine-Status: ask"
    ann, bob = team.of_two(command=asks, shared=ANSWERS)
    take_turns(team, ann)
    hear(bob)
    assert [entry["text"] for entry in bob.json("inbox")] == ["Some context\nA or B?"]


def test_a_teammate_sees_what_an_agent_said_and_cost(team, claude):
    ann, bob = team.of_two("@stub say All is well.", shared=ANSWERS)
    take_turns(team, ann)
    hear(bob)
    assert [entry["text"] for entry in bob.json("inbox")] == ["All is well."]
    [ran], [heard] = ann.json("stats"), bob.json("stats")
    assert heard["cost_usd"] == ran["cost_usd"] > 0
