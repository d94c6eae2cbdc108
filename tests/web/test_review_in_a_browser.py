"""In a browser: comments on lines, ticks and the keys."""

import pytest
from playwright.sync_api import expect

from routines_runner.web.site import proposal_url
from tests.web.firefox import tap

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_daemon")]

# Each run puts a line at the top of a.py, so that the others move down.
GROWS = """
    test -f a.py || printf 'one\\ntwo\\nthree\\n' > a.py
    (echo top; cat a.py) > b; mv b a.py; seq 1200 > uv.lock; echo "$ROUTINE_REPLY" > z.txt
"""


@pytest.fixture
def opened(page, world, stranger):
    world.repo.routine("job", command=GROWS, worktree=True)
    world.repo.trigger("job")
    page.goto(stranger.address + proposal_url(world.store.proposals.all()[0]))
    return page


def test_comments_outlast_a_new_run_and_go_with_the_reply(opened, repo):
    page = opened
    numbers = page.locator('[data-path="a.py"] .added th:nth-child(2)')
    numbers.nth(1).drag_to(numbers.nth(2))
    page.get_by_label("Comment on lines 2 to 3").fill("Swap these.")
    page.get_by_text("uv.lock").last.click()
    page.get_by_role("button", name="Show 201 more lines").click()
    tap(page.locator('th:text-is("1200")'))
    page.get_by_label("Comment on line 1200").fill("Too many.")
    page.get_by_label("Your reply").fill("Nearly.")

    repo.trigger("job")
    page.get_by_role("link", name="Show what it holds now").click()
    expect(page.get_by_label("Comment on lines 3 to 4")).to_have_value("Swap these.")
    expect(page.get_by_label("uv.lock, line 1200")).to_have_value("Too many.")
    page.get_by_label("Your reply").press("Control+Enter")

    expect(page.locator(".said")).to_contain_text("Too many.")
    expect(page.locator("#changes textarea, #comments *")).to_have_count(0)
    repo.ended("job", 3)
    assert repo.git("show", "routines/job:z.txt") == (
        "Nearly.\n\nOn a.py, lines 3 to 4:\n```diff\n+one\n+two\n```\nSwap these.\n\n"
        "On uv.lock, line 1200:\n```diff\n+1200\n```\nToo many."
    )


def test_a_part_is_accepted_with_the_keyboard_alone_at_a_phones_width(opened, repo):
    page = opened
    page.set_viewport_size({"width": 360, "height": 740})

    def press(keys):
        for key in keys.split():
            page.keyboard.press(key)

    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Tick or untick")
    press("Escape j n Shift+ArrowDown c O K Escape")
    expect(page.get_by_label("Comment on lines 1 to 2")).to_have_value("OK")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press("j x")
    page.reload()
    press("a")
    expect(page.get_by_role("button", name="Accept 2 of 3 files")).to_be_focused()
    press("Enter")
    expect(page.locator(".file-list a")).to_have_text(["uv.lock+1,200"])
    assert (repo.root / "a.py").exists()

    page.wait_for_load_state()  # the keys come with its scripts
    press("a Enter")
    expect(page.get_by_text("Nothing awaits you")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("It was accepted")).to_be_visible()
    expect(page.get_by_label("a.py, lines 1 to 2")).to_have_value("OK")
