import pytest
from playwright.sync_api import expect, sync_playwright

from routines_runner.system import clock, daemon_ipc
from tests.support.missing import skip_without
from tests.support.world import World
from tests.web.firefox import launch_firefox
from tests.web.serving import CHROMIUM, launch_chromium, serving

_PATIENCE_MS = 60_000


@pytest.fixture
def world(repo):
    return World(repo, clock.now())


@pytest.fixture
def as_if_a_daemon_ran(no_daemon, monkeypatch):
    """Only the test changes things, but no row says that the daemon is down."""
    monkeypatch.setattr(daemon_ipc, "daemon_runs", lambda: True)
    monkeypatch.setattr(daemon_ipc, "daemon_pid", lambda: None)  # so nothing looks for a process


@pytest.fixture
def stranger(world):
    with serving() as client:
        yield client


@pytest.fixture
def user(stranger):
    return stranger.logged_in()


def pytest_itemcollected(item):
    """Firefox is slow to drive, so CI gives it only the tests that are marked for it."""
    browser = getattr(item, "callspec", None) and item.callspec.params.get("tab")
    if browser == "firefox" and not item.get_closest_marker("every_browser"):
        item.add_marker(pytest.mark.exhaustive)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    """One for a whole module, as a new one must warm up again."""
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        if request.param == "firefox":
            browser = launch_firefox(playwright, tmp_path_factory.mktemp("firefox"))
        elif CHROMIUM:
            browser = launch_chromium(playwright, cheaply=True)
        else:
            skip_without("chromium")
        # An animation would keep it painting for as long as a run goes on.
        tab = browser.new_page(has_touch=True, reduced_motion="reduce")
        tab.set_default_timeout(_PATIENCE_MS)
        yield tab
        browser.close()


@pytest.fixture
def page(tab, stranger):
    """Logged in. A script's error, a breach of the policy or a request elsewhere fails the test."""
    faults = []
    watchers = {
        "pageerror": lambda error: faults.append(str(error)),
        "console": lambda m: "Content Security" in m.text and faults.append(m.text),
        "request": lambda r: r.url.startswith(stranger.address) or faults.append(r.url),
    }
    for event, watcher in watchers.items():
        tab.on(event, watcher)
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(stranger.link())
    yield tab
    tab.unroute_all()
    tab.wait_for_load_state()  # Firefox does not leave a page that is still loading
    tab.evaluate("sessionStorage.clear(), localStorage.clear()")
    tab.goto("about:blank")
    tab.mouse.move(0, 0)
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert not faults
