"""`trigger`: a request becomes the item of another routine's run."""

import pytest

from tests.actions.desk import block
from tests.support.repo import warnings_of
from tests.support.world import configure

FINDING = block("It rounds down.", name="fix", key="rounding", title="Wrong totals")
AUTO = {"fix": {"trigger": "fixer", "send": "auto"}}


@pytest.fixture(autouse=True)
def fixer(repo):
    fixes = 'echo "$ROUTINE_ITEM" > fixed'
    repo.routine("fixer", command=fixes, worktree=True, verify="test -s fixed")


def run_by_itself(desk, crank):
    desk.will_say(FINDING)
    crank.turn(ahead=3700)


def test_an_accepted_finding_gets_its_own_verified_proposal(desk, crank):
    desk.write({"fix": {"trigger": "fixer"}})
    desk.ask(FINDING)
    desk.decide("accept")
    crank.turn()
    [proposal] = desk.repo.json("inbox")
    assert (proposal["kind"], proposal["item"], proposal["verified"]) == (
        "proposal",
        "rounding",
        "passed",
    )
    assert desk.repo.git("show", f"{proposal['branch']}:fixed") == "Wrong totals\n\nIt rounds down."


def test_a_finding_whose_run_could_not_start_is_in_the_inbox_and_a_reply_fixes_it(desk, crank):
    desk.write({"fix": {"trigger": "fixer"}})
    desk.ask(FINDING)
    desk.decide("accept")
    (desk.repo.root / ".claude/routines/fixer.md").unlink()
    crank.turn()
    [dropped] = desk.repo.json("inbox")
    assert (dropped["kind"], dropped["item"]) == ("failure", "rounding")
    desk.repo.git("restore", ".claude")
    desk.repo.routines("reply", dropped["id"], "Go on.")
    [proposal] = desk.repo.json("inbox")
    assert "It rounds down." in desk.repo.git("show", f"{proposal['branch']}:fixed")


def test_whoever_accepted_a_finding_hears_that_there_was_nothing_to_do(desk, crank):
    desk.repo.routine("fixer", command="echo Routine-Status: quiet")
    desk.write({"fix": {"trigger": "fixer"}})
    desk.ask(FINDING)
    desk.decide("accept")
    crank.turn()
    assert [entry["routine"] for entry in desk.repo.json("inbox")] == ["fixer"]


def test_a_key_cannot_choose_the_issue_that_the_other_routine_may_write_to(desk):
    desk.write(AUTO)
    assert "use words" in warnings_of(desk.ask(block(name="fix", key="pr-13", title="Wrong")))


def test_enable_lets_it_start_the_other_routine_unasked(desk, crank):
    crank.enable("job", command=desk.says, actions=AUTO, frequency="1h")
    run_by_itself(desk, crank)
    assert [run["trigger"] for run in desk.repo.history("fixer")] == ["action"]


def test_a_routine_that_was_edited_since_enable_waits_for_a_person(desk, crank):
    crank.enable("job", command=desk.says, actions=AUTO, frequency="1h")
    desk.repo.routine("fixer", command="echo Something else")
    run_by_itself(desk, crank)
    assert "has not approved fixer as it is now" in warnings_of(desk.entry())
    assert desk.repo.history("fixer") == []


@pytest.mark.parametrize(
    ("config", "runs", "cause"),
    [
        ("max_events_per_hour = 2", 3, "max_events_per_hour"),
        pytest.param("", 11, "10 runs in a row", marks=pytest.mark.slow),
    ],
)
def test_a_chain_stops_for_a_person(desk, crank, config, runs, cause):
    configure(config)
    again = {"fix": {"trigger": "job", "send": "auto"}}
    asks = f"{desk.says} | sed s/rounding/run-$ROUTINE_RUN_ID/"
    crank.enable("job", command=asks, actions=again, frequency="daily")
    desk.ask(FINDING)
    crank.turn()
    assert len(desk.repo.history("job")) == runs
    assert cause in warnings_of(desk.entry())


def test_two_routines_that_chose_one_key_each_get_a_proposal(desk, crank):
    actions = {"fix": {"trigger": "fixer"}}
    desk.write(actions)
    desk.repo.routine("other", command=desk.says, actions=actions)
    desk.ask(FINDING)
    desk.decide("accept")
    crank.turn()
    desk.repo.trigger("other")
    desk.decide("accept")
    crank.turn()
    items = {entry["item"] for entry in desk.repo.json("inbox")}
    assert items == {"rounding", "other-fix-rounding"}
