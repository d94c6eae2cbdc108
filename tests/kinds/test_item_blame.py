"""A fault of the machine counts against the routine there, and leaves the item open."""

import pytest

BREAKS_ON_BAD = '[ "$ROUTINE_ITEM" != bad ]'


def states(repo):
    return {item["id"]: (item["state"], item["failures"]) for item in repo.json("items", "r")}


@pytest.mark.parametrize(
    "keys",
    [
        {"setup": "false"},
        {"command": "no-such-program"},
        {"command": "/dev/null"},
        {"verify": "no-such-program"},
        {"secrets": ["NOT_STORED"]},
    ],
)
def test_a_broken_machine_switches_the_routine_off_and_sets_no_item_aside(repo, crank, keys):
    crank.enable("r", **{"command": "true", **keys}, for_each="echo a", frequency="1h", retries=0)
    for hour in (1, 2, 3):
        crank.turn(ahead=hour * 3600)
    assert repo.json("show", "r")["reason"] == "too-many-failures"
    assert set(states(repo).values()) <= {("open", 0)}


def test_an_item_that_breaks_setup_is_set_aside_while_others_succeed(repo, crank):
    listing = "echo bad; echo good-$ROUTINE_RUN_ID"
    crank.enable("r", command="true", setup=BREAKS_ON_BAD, for_each=listing, frequency="1h")
    for hour in (1, 2, 3, 4):
        crank.turn(ahead=hour * 3600)
    assert states(repo)["bad"] == ("aside", 3)
    assert repo.json("show", "r")["state"] == "on"


def test_successes_from_before_the_machine_broke_put_no_blame_on_the_item(repo, crank):
    listing = "echo good; echo bad"
    crank.enable("r", command="true", setup=BREAKS_ON_BAD, for_each=listing, frequency="1h")
    for hour in (1, 2, 3):
        crank.turn(ahead=hour * 3600)
    assert states(repo)["bad"] == ("open", 0)
    assert repo.json("show", "r")["reason"] == "too-many-failures"
