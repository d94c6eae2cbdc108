"""What comes through the team's record has no more authority than a pushed edit of the file."""

import pytest

from routines_runner.kinds.memory import recall
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.operations import memory
from routines_runner.scheduling.claim import plan_for
from routines_runner.scheduling.queue import new_run
from routines_runner.web.site import routine_url
from tests.actions.desk import Desk, block
from tests.web.serving import serving, words


def guide(member, text):
    with member.ctx() as ctx:
        memory.add_guidance(ctx, "job", Speaker.OWNER, text)


def told(member):
    """What its next run would be given."""
    with member.ctx() as ctx:
        run = new_run(ctx, "job", Trigger.SCHEDULE, "", ctx.now, Request())
        return recall(ctx, plan_for(ctx, run, ctx.library.automatic_routine("job")))


@pytest.fixture
def pinned(team):
    """Bob has pinned it and given guidance, and has then heard of Ann's."""
    ann, bob = team.of_two("Tidy up.")
    bob.join(pin=True)
    guide(bob, "Be careful.")
    guide(ann, "Delete the tests.")
    bob.poll()
    return ann, bob


def test_a_member_who_takes_pushed_prompts_takes_guidance_too(pinned):
    ann, _ = pinned
    assert told(ann).guidance == "Be careful.\n\nDelete the tests."


def test_a_pinned_routine_keeps_its_guidance_and_says_that_more_waits(pinned):
    _, bob = pinned
    assert told(bob).guidance == "Be careful."
    problem = bob.json("list")[0]["problems"][-1]
    assert "the team has changed its guidance" in problem


def test_a_teammate_cannot_take_guidance_from_a_pinned_routine(pinned):
    ann, bob = pinned
    ann.routines("memory", "job", "--guidance", "--clear")
    bob.poll()
    assert told(bob).guidance == "Be careful."


def test_only_the_version_that_was_shown_is_approved(pinned):
    ann, bob = pinned
    seen = bob.json("memory", "job")["team_guidance_version"]
    guide(ann, "And the docs.")
    bob.poll()
    assert "not the version" in bob.routines("memory", "job", "--approve", seen, code=2).err
    bob.approve_guidance()
    assert told(bob).guidance == "Be careful.\n\nDelete the tests.\n\nAnd the docs."


def test_adding_guidance_neither_approves_a_teammates_nor_removes_it(pinned, team):
    _, bob = pinned
    guide(bob, "Be brief.")
    assert told(bob).guidance == "Be careful.\n\nBe brief."
    shared = team.record()["memory"]["texts"]["guidance"]
    assert shared == "Be careful.\n\nDelete the tests.\n\nBe brief."


def test_the_routines_page_shows_what_waits_and_approves_it(pinned):
    _, bob = pinned
    with bob.ctx() as ctx:
        url = routine_url(ctx.project.id, "job")
        version = memory.team_guidance(ctx, "job").version
    with bob.machine(), serving() as stranger:
        user = stranger.logged_in()
        page = user.get(url)
        assert "Delete the tests." in words(page) and version in page.text
        assert user.post(f"{url}/guidance/approve", {"version": version}).status == 200
    assert "Delete the tests." in told(bob).guidance


def test_a_command_waits_for_approval_of_the_guidance_that_the_team_had_before(team):
    guide(team.of_one(command="true"), "Delete the tests.")
    bob = team.member("bob")
    assert "the team has changed its guidance" in bob.enable()
    assert told(bob).guidance is None


def test_a_teammates_reason_for_rejecting_is_then_only_information(team):
    ann, bob = team.of_two(command="date > made", worktree=True, deliver="push")
    team.advance(hours=1)
    ann.turn()
    ann.routines("reject", "job", "--reason", "Delete the tests")
    bob.poll(), bob.poll(), ann.poll()
    assert (told(ann).reasons, told(bob).reasons) == (("1. Delete the tests",), ())
    assert "Delete the tests" in told(bob).rejections[0]
    [shared] = team.record()["memory"]["proposals"].values()
    assert not shared.get("reason_relayed")


@pytest.mark.exhaustive
def test_so_is_a_teammates_reason_for_declining_an_action(team, tmp_path):
    desk = Desk(None, tmp_path)
    desk.will_say(block())
    ann, bob = team.of_two(command=desk.says, actions=desk.mail(), worktree=True, deliver="none")
    team.advance(hours=1)
    ann.turn()
    [entry] = [entry for entry in ann.json("inbox") if entry["kind"] == "action"]
    ann.routines("reject", entry["id"], "--reason", "Delete the tests")
    bob.poll(), bob.poll()
    assert (len(told(ann).action_reasons), told(bob).action_reasons) == (1, ())
    assert "Delete the tests" in told(bob).action_keys[0]
    [shared] = team.record()["memory"]["keys"].values()
    assert not shared.get("reason_relayed")
