"""A report's next step is a button in the message that a page shows."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("no_daemon")


def test_a_run_for_later_can_be_taken_back_from_the_message(world, stranger, page):
    world.write(command="true")
    page.goto(f"{stranger.address}/week")
    page.get_by_role("button", name="Add a run: job").click()
    page.get_by_label("When").fill("in 2 hours")
    page.get_by_role("button", name="Add the run").click()
    page.locator("#toast").get_by_role("button", name="Cancel the run").click()
    expect(page.locator("#toast")).to_contain_text("is cancelled")
    assert world.verdicts() == ["cancelled"]
