"""The inbox's cards, and what their buttons do."""

import re

import pytest

from routines_runner.views.inbox import entries_of
from routines_runner.web.site import routine_url, run_url
from tests.web.serving import forms, queue_reply, words

pytestmark = pytest.mark.usefixtures("no_daemon")


def test_a_question_shows_the_changes_that_were_saved_with_it(repo, user):
    asks = "echo half > draft.txt; printf 'Go on?\\nRoutine-Status: ask\\n'"
    repo.routine("job", command=asks, worktree=True)
    repo.trigger("job")
    assert re.search(r"Go on\? draft.txt new .* half", words(user.get("/inbox")))


def test_an_approval_says_what_will_run_and_takes_a_note(world, user):
    world.arm(approval="required", permissions="read-only")
    world.advance(hours=1)
    page = user.get("/inbox")
    assert re.search("It may only read.* Do the job", words(page))
    [(address, _)] = forms(page, "Approve")
    user.post(address, {"note": "Only the first."})
    [run] = world.runs()
    assert (run.status, run.request.note) == ("queued", "Only the first.")


def test_one_answer_is_marked_as_read_and_the_others_stay(world, user):
    world.arm()
    older, _ = (world.run_once(answer="News.") for _ in range(2))
    user.post(*forms(user.get("/inbox"), "Mark as read")[0])
    assert [entry.run for entry in entries_of(world.ctx)] == [older.id]


@pytest.mark.parametrize(("button", "told"), [("Useful", "useful"), ("Not useful", "not useful")])
def test_an_answer_is_called_useful_or_not(world, user, button, told):
    world.arm()
    world.run_once(answer="News.")
    [form] = forms(user.get("/inbox"), button)
    assert f"counts as {told}." in user.post(*form).json["message"]
    assert entries_of(world.ctx) == []


def test_an_answer_that_was_opened_can_still_be_called_useful(world, user):
    world.arm()
    [form] = forms(user.get(run_url(world.run_once(answer="News.").id)), "Useful")
    assert "counts as useful" in user.post(*form).json["message"]


def test_a_draft_is_not_sent_while_a_reply_to_it_is_under_way(world, user, listener):
    world.arm(notify="team", send="review")
    run = world.run_once(answer="The old version.")
    queue_reply(world, run, "Shorter.")
    for page in (user.get("/inbox"), user.get(run_url(run.id))):
        assert "A reply is queued" in words(page)
        assert "a reply to it is queued" in user.post(*forms(page, "Send")[0]).error
    assert listener.at("/team") == []


def test_the_newest_answer_stands_after_what_it_answers(world, user):
    world.arm()
    queue_reply(world, world.run_once(answer="The first."), "And then?")
    world.advance(seconds=1)
    newest = world.finish(answer="The second.")
    assert re.findall(r"The \w+\.|And then", words(user.get("/inbox")))[:2] == [
        "And then",
        "The second.",
    ]
    shown = words(user.get(run_url(newest.id)))
    assert re.findall(r"The \w+\.|And then", shown) == ["The first.", "And then", "The second."]


def test_guidance_is_shown_and_one_piece_can_be_removed(world, user):
    world.write()
    for text in ("Be brief.", "Use metres."):
        world.repo.routines("reply", "job", "--keep", text)
    first, _ = forms(user.get(routine_url(world.project.id, "job")), "Remove")
    user.post(*first)
    assert world.repo.json("memory", "job")["guidance"] == "Use metres."
    assert "no longer says that" in user.post(*first).error
