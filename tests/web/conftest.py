import pytest
from playwright.sync_api import expect, sync_playwright

from routines_runner.system import clock
from tests.support.world import World
from tests.web.serving import CHROMIUM, launch_chromium, serving

_PATIENCE_MS = 60_000


@pytest.fixture
def world(repo):
    return World(repo, clock.now())


@pytest.fixture
def stranger(world):
    with serving() as client:
        yield client


@pytest.fixture
def user(stranger):
    return stranger.logged_in()


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on the PATH; run `apt-get install chromium-headless-shell`")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, stranger):
    """Logged in. A script's error, a breach of the policy or a request elsewhere fails the test."""
    faults = []
    screen = {"viewport": {"width": 1280, "height": 800}, "has_touch": True}
    # An animation would keep the browser painting for as long as a run goes on.
    with browser.new_context(**screen, reduced_motion="reduce") as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(stranger.address) or faults.append(r.url))
        page.goto(stranger.link())
        yield page
    assert not faults
