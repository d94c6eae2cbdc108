"""`--frequency` and `--pin` outlast being switched off."""

from datetime import timedelta

import pytest

from routines_runner.daemon import control
from routines_runner.operations import switches


@pytest.fixture(autouse=True)
def no_daemon(monkeypatch):
    monkeypatch.setattr(control, "start", lambda: 0)


def options(world):
    return world.switch().frequency, bool(world.switch().allowed.pin)


def off_and_on(repo):
    repo.routines("disable", "job")
    return repo.routines("enable", "job").out


def test_off_and_on_keeps_both_and_says_how_to_drop_them(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--pin", "--frequency", "0 9 * * *")
    assert "--frequency '0 9 * * *' --pin, from the last time" in off_and_on(repo)
    assert options(world) == ("0 9 * * *", True)
    repo.routines("enable", "job")
    assert options(world) == (None, False)


def test_a_cadence_that_was_edited_since_wins_and_the_pin_stays(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--pin", "--frequency", "daily")
    world.write(command="true", frequency="2h")
    assert "frequency: daily → 2h" in off_and_on(repo)
    assert options(world) == (None, True)


def test_a_time_that_has_passed_is_not_kept(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--frequency", "once:2100-01-01T09:00")
    repo.routines("disable", "job")
    world.now += timedelta(days=36_500)
    assert switches.enable(world.ctx, "job").switch.armed.cadence.text == "1h"
