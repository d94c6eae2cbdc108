"""Alerts count as fine only once a person has seen one, or a service has taken one."""

import os

import pytest

from routines_runner.daemon import service


@pytest.fixture
def shown(macos, program, home, no_daemon):
    """A Mac, whose `osascript` succeeds whether or not anything shows. Lists what it was given."""
    (home / "shown").touch()
    program("osascript", 'echo "$5" >> ~/shown')
    return lambda: (home / "shown").read_text().splitlines()


def about_alerts(repo, *options):
    [finding] = [f for f in repo.json("doctor", *options, code=None) if f["subject"] == "alerts"]
    return finding["level"], finding["message"]


def enable(repo, name):
    repo.routine(name, command="true", frequency="1h")
    return " ".join(repo.routines("enable", name, "--no-warmup").out.split())


def test_only_the_first_enable_sends_a_test(repo, shown):
    assert "If not, open Script Editor" in enable(repo, "first")
    assert "Alerts" not in enable(repo, "second")
    assert shown() == ["If you can read this, run: routines doctor --saw-alert"]


def test_installing_the_service_sends_a_test(repo, shown, program):
    program("launchctl", '[ "$1" != bootout ]')
    assert "--saw-alert" in repo.routines("daemon", "install").out
    assert (service.is_installed(), len(shown())) == (True, 1)


def test_doctor_sends_tests_until_a_person_has_seen_one(repo, shown):
    repo.routines("doctor"), repo.routines("doctor")
    assert (len(shown()), about_alerts(repo)[0]) == (2, "note")
    assert about_alerts(repo, "--saw-alert")[0] == "ok"
    repo.routines("doctor")
    assert len(shown()) == 2


def test_a_monitor_that_asks_for_json_sends_none(repo, shown):
    assert (about_alerts(repo)[0], shown()) == ("note", [])


def test_a_test_that_failed_cannot_be_confirmed(repo, shown, program):
    program("osascript", "exit 1")
    assert "osascript could not show it" in about_alerts(repo, "--test-alerts")[1]
    assert "no test has reached" in repo.routines("doctor", "--saw-alert", code=2).err


@pytest.mark.linux("notify-send")
def test_a_desktop_that_only_this_shell_has_does_not_count(repo, program):
    program("notify-send", "true")
    repo.routines("daemon", "start")
    os.environ["DISPLAY"] = ":none"
    assert about_alerts(repo)[1].startswith("go nowhere")


def test_a_channel_gets_no_test_unasked(repo, listener):
    assert "go to pager, which is untried" in repo.routines("doctor").out
    assert listener.received == []


@pytest.mark.parametrize(("status", "level"), [(200, "ok"), (404, "problem")])
def test_a_channel_is_judged_by_its_answer_to_a_test(repo, listener, status, level):
    listener.status = status
    assert about_alerts(repo, "--test-alerts")[0] == level
    assert [path for path, _ in listener.received] == ["/pager"]
