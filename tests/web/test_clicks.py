"""In a browser: a click lands on what was aimed at, and nothing that was typed is lost."""

import pytest
from playwright.sync_api import expect

from routines_runner.operations import administration, inbox
from tests.support.github import GitHub, gh_script
from tests.support.repo import Repo
from tests.web.firefox import tap

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def forge(repo, tmp_path, program):
    remote = Repo(tmp_path / "remote.git")
    repo.git("init", "-q", "--bare", "--template=", "-b", "main", remote.root)
    repo.git("remote", "add", "origin", remote.root)
    repo.git("push", "-q", "-u", "origin", "main")
    with GitHub(remote) as github:
        program("gh", gh_script("debian", github, remote.root))
        yield github


def click_again(page):
    """Where the pointer is."""
    page.mouse.down()
    page.mouse.up()


def leave_the_list(page):
    page.mouse.move(1, 1)


def test_a_switch_stays_under_the_pointer_and_a_double_click_counts_once(page, world):
    for name, frequency in (("a", "1h"), ("b", "2h"), ("c", "3h")):
        world.arm(name, frequency=frequency, command="true")
    page.reload()
    names, switch = page.locator("article h2 a"), page.get_by_role("switch", name="a", exact=True)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    switch.click()
    place = switch.bounding_box()
    expect(switch).not_to_be_checked()
    switch.hover()  # which waits until it takes clicks again
    switch.dispatch_event("click", {"detail": 2})  # the second click of a double click

    administration.pause(world.store)
    expect(page.get_by_role("button", name="Resume")).to_be_attached()
    assert switch.bounding_box() == pytest.approx(place, abs=1)  # below a banner that came
    world.repo.routines("resume")
    expect(page.get_by_role("button", name="Resume")).not_to_be_attached()
    assert switch.bounding_box() == pytest.approx(place, abs=1)  # and went
    expect(names).to_have_text(["a", "b", "c"])

    # It is asked in the very moment of its move, which a test's own click could miss.
    switch.evaluate("""button => new MutationObserver(() => {
        window.afterItsMove = getComputedStyle(button).pointerEvents;
    }).observe(document.getElementById("routines"), {childList: true})""")
    leave_the_list(page)
    expect(names).to_have_text(["b", "c", "a"])
    assert page.evaluate("window.afterItsMove") == "none"
    assert [url.split("/routines/")[1] for url in posts] == ["a/disable"]

    held = []  # a key that is pressed before the page's scripts have come
    page.route("**/live.js", lambda route: held.append(route))
    with page.expect_request("**/live.js"):
        page.evaluate("location.reload()")
    switch.press("Space")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(switch).to_be_checked()


def test_a_draft_is_read_whole_and_it_alone_arrives_at_its_channel(page, world, listener):
    long = "\n".join(f"Line **{number}**." for number in range(300))
    world.arm(notify="team", send="review")
    runs = [world.run_once(answer=text) for text in (long, "The second.", "The third.")]
    page.get_by_role("link", name="Inbox").click()
    third, second, first = (page.locator(f"#draft-{run.id}") for run in reversed(runs))
    assert first.locator("pre").text_content() == long
    assert first.locator("pre").evaluate("pre => pre.scrollHeight === pre.clientHeight")

    third.get_by_role("button", name="Send").hover()
    place = second.bounding_box()
    third.get_by_role("button", name="Send").click()
    expect(third.get_by_role("button", name="Send")).to_be_disabled()
    expect(page.locator(".count")).to_have_text("2")
    assert second.bounding_box() == place
    click_again(page)
    leave_the_list(page)
    expect(third).not_to_be_attached()

    listener.status = 500
    tap(first.get_by_role("link", name="Open the run"))
    expect(page.locator(".crumbs")).to_contain_text(runs[0].id)
    tap(page.get_by_role("button", name="Send"))
    expect(page.locator("main .fault:visible")).to_contain_text("Its draft may not have reached")
    listener.status = 200
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#figures")).to_contain_text("Notify to teamsent")
    assert [body["message"] for body in listener.at("/team")] == ["The third.", long, long]


def test_typing_outlasts_its_card_a_reload_and_a_log_out(page, world, user):
    world.arm()
    run = world.run_once(answer="News.")
    page.get_by_role("link", name="Inbox").click()
    page.locator("summary", has_text="Reply").click()
    reply = page.get_by_label("Your reply")
    reply.fill("Half a thought")
    leave_the_list(page)
    inbox.mark_all_read([world.ctx])
    expect(page.get_by_text("Nothing awaits you")).to_be_visible()
    expect(reply).to_have_value("Half a thought")
    expect(page.get_by_role("button", name="Reply")).to_be_enabled()

    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".crumbs")).to_contain_text(run.id)
    expect(reply).to_have_value("Half a thought")

    page.route(page.url, lambda route: route.abort())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#outdated")).to_contain_text("The connection is lost")
    page.unroute_all()
    user.post("/logout")  # as in another browser
    expect(page.locator("#outdated")).to_contain_text("You are not logged in")
    expect(reply).to_have_value("Half a thought")
    page.goto(user.link())
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("h1")).to_have_text("You are not logged in")


def test_a_proposal_with_a_pull_request_is_rejected_with_the_reason_that_was_typed(
    page, world, repo, forge
):
    repo.routine("job", command="echo line >> notes.txt", worktree=True, deliver="pr")
    repo.routine("other", command="echo a > a", worktree=True)
    repo.git("push", "-q")
    repo.trigger("job"), repo.trigger("other")
    [pull] = forge.pulls
    held = []  # so that the reason is typed before the page's scripts have come
    page.route("**/typing.js", lambda route: held.append(route), times=1)
    with page.expect_request("**/typing.js"):
        page.get_by_role("link", name="Inbox").click()
    job, other = (page.locator("article", has_text=f"routines/{n}") for n in ("job", "other"))
    expect(job.get_by_role("link", name="Pull request")).to_have_attribute("href", pull["url"])
    job.get_by_label("Reason for rejecting").fill("Not these notes.")
    held.pop().continue_()
    other.get_by_role("button", name="Accept").click()
    expect(other.get_by_role("button", name="Accept")).to_be_disabled()

    repo.trigger("job")
    expect(job.get_by_role("alert")).to_contain_text("has changed since the page was opened")
    expect(job.locator(".added")).to_have_count(1)
    job.get_by_role("link", name="Show what it holds now").click()
    expect(job.locator(".added")).to_have_count(2)
    expect(job.get_by_label("Reason for rejecting")).to_have_value("Not these notes.")
    job.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Nothing awaits you")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("Rejected routines/job")
    assert pull["state"] == "CLOSED"
    assert {p.routine: (p.state, p.reason) for p in world.store.proposals.all()} == {
        "job": ("rejected", "Not these notes."),
        "other": ("accepted", None),
    }
