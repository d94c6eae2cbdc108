"""Pages give their times in the browser's zone, in one format, and name the zone."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from routines_runner.system import reader
from routines_runner.views.pages.week import Week
from routines_runner.web.site import routine_url, run_url
from tests.web.serving import words

pytestmark = pytest.mark.usefixtures("as_if_a_daemon_ran")


def from_zone(user, zone):
    user.headers["Cookie"] += f"; routines-zone={zone}"
    return user


@pytest.fixture
def in_tokyo(user):
    return from_zone(user, "Asia/Tokyo")


@pytest.mark.parametrize("page", ["/", "/week", "routine"])
def test_a_due_time_is_in_the_browsers_zone(world, in_tokyo, page):
    world.arm(frequency="daily:02:00")
    shown = words(in_tokyo.get(page.replace("routine", routine_url(world.project.id, "job"))))
    assert set(re.findall(r"\w{3} \d{4}-\d\d-\d\d (\d\d:\d\d)", shown)) == {"11:00"}
    assert "Times in Asia/Tokyo" in shown


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "Asia", ""])
def test_a_zone_that_is_not_known_gives_the_machines_by_name(user, zone):
    assert "Times in UTC" in words(from_zone(user, zone).get("/"))


def test_the_weeks_days_are_the_browsers_across_a_change_of_its_clocks():
    with reader.in_zone(ZoneInfo("Europe/Berlin")):
        week = Week.around(datetime(2027, 3, 27, 23, 30, tzinfo=UTC))  # Sunday there
    sunday, monday = week.midnights[3:5]
    assert sunday == datetime(2027, 3, 27, 23, tzinfo=UTC)
    assert monday - sunday == timedelta(hours=23)


def test_a_time_that_is_typed_is_read_in_the_browsers_zone(world, in_tokyo):
    world.write(command="true")
    url = routine_url(world.project.id, "job")
    told = in_tokyo.post(f"{url}/trigger", {"when": "tomorrow 9am"}).json["message"]
    assert " 09:00 " in told
    assert world.runs()[0].due_at.hour == 0


def test_a_budget_renews_at_the_machines_midnight_and_not_the_browsers(world, in_tokyo):
    switch = world.arm(daily_budget=1)
    world.store.switches.update(switch, next_due=world.now)
    world.advance()
    world.finish(cost=2)
    shown = words(in_tokyo.get(routine_url(world.project.id, "job")))
    assert re.search(r"Raise that, or wait until \w{3} [\d-]+ 09:00 JST\.", shown)


def test_the_registry_keeps_the_machines_zone(world, in_tokyo):
    world.write(command="true", frequency="daily:02:00")
    in_tokyo.post(f"{routine_url(world.project.id, 'job')}/enable")
    registry = (world.project.logs / "REGISTRY.md").read_text()
    assert re.findall(r"-\d\d (\d\d:\d\d)", registry) == ["02:00"]


def test_the_lines_of_a_log_are_in_the_browsers_zone(world, in_tokyo):
    world.arm()
    run = world.store.runs.update(world.run_once(), log=str(world.project.logs / "job.log"))
    world.repo.write(Path(run.log), "20:15:07 out    Hello\n")
    assert "05:15:07 Hello" in words(in_tokyo.get(run_url(run.id)))


@pytest.mark.parametrize("tab", ["chromium"], indirect=True)  # whose open tab can change its zone
def test_a_browser_tells_its_zone(world, page):
    world.arm(frequency="daily:02:00")
    emulation = page.context.new_cdp_session(page)
    emulation.send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kathmandu"})
    page.reload()
    expect(page.locator(".routine .next")).to_contain_text("07:45")
    emulation.detach()
