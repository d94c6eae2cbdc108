"""When `--frequency` and `--pin` outlast being switched off."""

from datetime import timedelta

import pytest

from routines_runner.operations import switches
from routines_runner.operations.authority import ByName

pytestmark = pytest.mark.usefixtures("no_daemon")


def options(world):
    return world.switch().frequency, bool(world.switch().allowed.pin)


def off_and_on(repo, *how):
    repo.routines("disable", "job")
    return " ".join(repo.routines("enable", *how).out.split())


def test_all_keeps_them_and_a_name_alone_goes_by_the_file_and_says_so(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--pin", "--frequency", "0 9 * * *")
    assert "Kept --frequency '0 9 * * *' --pin, from" in off_and_on(repo, "--all")
    assert options(world) == ("0 9 * * *", True)
    assert "Dropped --frequency '0 9 * * *' --pin, from" in off_and_on(repo, "job")
    assert options(world) == (None, False)
    assert "Dropped" not in off_and_on(repo, "job", "--pin", "--frequency", "2h")
    assert "Dropped --pin, from" in off_and_on(repo, "job", "--frequency", "3h")


def test_a_cadence_that_was_edited_since_wins_and_the_pin_stays(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--pin", "--frequency", "daily")
    world.write(command="true", frequency="2h")
    enabled = switches.switch_on(
        world.ctx, "job", ByName(), asked=switches.EnableOptions(keep_last=True)
    )
    assert "frequency: daily → 2h" in enabled.newly_allowed
    assert options(world) == (None, True)


def test_all_leaves_out_one_that_is_pinned_and_was_edited(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--pin")
    world.write(command="false")
    assert "(the file was edited, and it is pinned)" in repo.routines("enable", "--all").err


def test_a_time_that_has_passed_is_not_kept(world, repo):
    world.write(command="true")
    repo.routines("enable", "job", "--frequency", "once:2100-01-01T09:00")
    repo.routines("disable", "job")
    world.now += timedelta(days=36_500)
    assert (
        switches.switch_on(
            world.ctx, "job", asked=switches.EnableOptions(keep_last=True)
        ).switch.armed.cadence.text
        == "1h"
    )
