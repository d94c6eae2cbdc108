"""An action's card in the inbox."""

import pytest
from playwright.sync_api import expect

from routines_runner.web.site import run_url
from tests.actions.desk import Desk, block
from tests.web.serving import forms, queue_reply, words


@pytest.fixture
def desk(repo, tmp_path, no_daemon):
    desk = Desk(repo, tmp_path)
    desk.write()
    return desk


def test_it_shows_the_request_as_text(desk, user):
    desk.ask(block("<b>Hello</b> [a](http://b)", title="Re: <i>order"))
    shown = user.get("/inbox")
    assert "&lt;b&gt;Hello&lt;/b&gt; [a](http://b)" in shown.text
    assert "<i>order" not in shown.text
    assert "to: ann@example.com" in words(shown)


def test_a_reply_says_which_request_it_is_about(desk, user, world):
    desk.ask(block(), block(key="k2"))
    address = f"{forms(user.get('/inbox'), 'Do it')[-1][0].removesuffix('/accept')}/reply"
    user.post(address, {"text": "Be brief."})
    assert world.runs()[-1].request.reply.text == "About your request `mail k2`: Be brief."


def test_no_front_end_does_it_while_a_reply_is_under_way(desk, user, world):
    desk.ask()
    queue_reply(world, world.runs()[0], "Be brief.")
    assert "a reply to it is queued" in user.post(*forms(user.get("/inbox"), "Do it")[0]).error
    assert "a reply to it is queued" in desk.decide("accept", code=2).err
    assert desk.sent() == []


def test_a_run_that_it_starts_is_followed_with_a_button(desk, user, repo):
    repo.routine("fixer", command="true")
    desk.write({"fix": {"trigger": "fixer"}})
    desk.ask(block(name="fix", key="rounding", title="Wrong totals"))
    done = user.post(*forms(user.get("/inbox"), "Do it")[0]).json
    assert done["message"].endswith("its result will be in the inbox.")
    assert [button["label"] for button in done["buttons"]] == ["Follow the run"]


def test_the_runs_page_says_what_became_of_its_requests(desk, user):
    run = desk.ask(block(), block("Other.", key="k2"))
    user.post(*forms(user.get("/inbox"), "Decline")[0])
    shown = words(user.get(run_url(run["id"])))
    assert "Hello. · declined" in shown and "Other. · waits in the inbox" in shown


def test_an_edit_outlasts_a_refresh_and_is_what_gets_sent(desk, page, stranger):
    desk.ask()
    page.goto(f"{stranger.address}/inbox")
    page.get_by_text("Edit the text").click()
    page.get_by_label("The text").fill("Goodbye.")
    desk.ask(block(key="k2"))
    expect(page.locator("article")).to_have_count(2)
    expect(page.get_by_role("button", name="Do it", exact=True)).to_have_count(
        1
    )  # the other card's
    page.get_by_role("button", name="Do it with this text").click()
    expect(page.get_by_text("mail k1 is done.")).to_be_visible()
    assert desk.sent() == ["ann@example.com: Goodbye."]
