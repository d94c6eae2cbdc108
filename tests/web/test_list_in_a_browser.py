"""The list keeps up with what is typed, with the files and with its connection."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("no_daemon")


def test_the_search_needs_no_enter(world, page):
    world.write("apples")
    world.write("pears")
    page.reload()
    page.get_by_role("searchbox").press_sequentially("pea")
    expect(page.locator(".what h2 a")).to_have_text(["pears"])
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_new_file_appears_by_itself(world, page):
    world.write("apples")
    expect(page.locator(".what h2 a")).to_have_text(["apples"])
    world.write("pears")
    expect(page.locator(".what h2 a")).to_have_text(["apples", "pears"])


def test_good_news_goes_when_the_connection_does(world, page):
    world.write(command="true")
    page.reload()
    page.get_by_role("switch").click()
    expect(page.locator("#toast")).to_be_visible()
    page.route("**/*", lambda route: route.abort())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#outdated")).to_contain_text("The connection is lost")
    expect(page.locator("#toast")).to_be_hidden()


def test_escape_dismisses_a_message(world, page):
    world.write(command="true")
    page.reload()
    page.get_by_role("switch").click()
    expect(page.locator("#toast")).to_be_visible()
    page.keyboard.press("Escape")
    assert page.locator("#toast").is_hidden()
