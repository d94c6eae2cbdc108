"""The reply box and the thread."""

import pytest
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
ASKS = 'echo "$ROUTINE_REPLY" >> a; echo "${ROUTINE_REPLY_FROM:-Which one?\nRoutine-Status: ask}"'


@pytest.mark.slow
def test_a_question_is_answered_from_the_inbox_and_shows_as_a_thread(page, repo):
    repo.routine("job", command=ASKS, worktree=True)
    repo.routine("other", command=ASKS)
    repo.trigger("job"), repo.trigger("other")
    page.get_by_role("link", name="Inbox").click()
    job, other = (page.locator("article", has_text=name) for name in ("job", "other"))
    job.get_by_label("Your reply").fill(MARKUP)
    other.get_by_role("button", name="Dismiss").click()
    expect(other.get_by_role("button", name="Dismiss")).to_be_disabled()
    job.get_by_role("button", name="Run the command").click()  # the text has outlived the update

    turns = page.locator(".thread li")
    expect(turns).to_contain_text(["Which one?", MARKUP, "1 file changed, 1 insertion"])
    expect(turns.last).to_contain_text("owner", ignore_case=True)
    page.get_by_label("Your reply").fill("Be brief.")
    page.get_by_label("keep it as guidance").check()
    page.get_by_role("button", name="Keep as guidance").click()
    expect(page.get_by_role("status")).to_contain_text("Every later run of job")
    assert repo.json("memory", "job")["guidance"] == "Be brief."


@pytest.mark.slow
def test_the_button_says_that_it_runs_a_command_again_and_for_what(page, repo):
    repo.routine("job", command="echo deploy", for_each="echo eu", approval="required")
    repo.trigger("job")
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator("#thread button")).to_have_accessible_name(
        "Run the command again for the item 'eu'"
    )
    expect(page.locator("#thread")).to_contain_text("A reply runs echo deploy again")


def test_a_routines_token_cannot_reply(repo, stranger, crank):
    repo.routine("job", command="true")
    run, token = repo.trigger("job"), repo.json("token", "create", "job")["token"]
    answer = stranger.post(
        f"/runs/{run['id']}/reply", {"text": "x"}, Authorization=f"Bearer {token}"
    )
    assert (answer.status in (401, 403), len(repo.history("job"))) == (True, 1)
