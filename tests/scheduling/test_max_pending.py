"""`max_pending` starts no new item while that many proposals wait."""

import pytest

from routines_runner.daemon import backlogs

DAY = 86_400
ITEMS = {
    "for_each": "echo a; echo b; echo c",
    "command": 'touch "$ROUTINE_ITEM"; echo "$ROUTINE_ITEM" >> ~/ran',
    "worktree": True,
    "max_pending": 2,
    "frequency": "daily",
}


def ran(home):
    return (home / "ran").read_text().split()


@pytest.fixture
def full(repo, crank):
    crank.enable("job", **ITEMS)
    crank.turn(DAY)


def test_the_item_that_was_held_back_starts_after_a_review(repo, home, crank, full):
    crank.turn(2 * DAY)
    assert ran(home) == ["a", "b"]
    repo.routines("reject", "job", "--item", "a")
    crank.turn(3 * DAY)
    assert ran(home) == ["a", "b", "c"]


def test_list_and_why_say_so(repo, full):
    assert repo.json("list")[0]["next_run_needs"] == "review"
    assert "`max_pending: 2`" in repo.routines("why", "job").out


def test_the_daemon_notices_a_merge_by_hand(repo, home, crank, full):
    repo.git("merge", "-q", "routines/job--a")
    ctx = crank.ctx()
    backlogs.poll(ctx.store, ctx.settings, ctx.now)
    crank.turn(2 * DAY)
    assert ran(home) == ["a", "b", "c"]


def test_a_manual_run_notices_a_merge_by_hand(repo, home, full):
    repo.git("merge", "-q", "routines/job--a")
    repo.trigger("job")
    assert ran(home) == ["a", "b", "c"]


def test_a_reply_is_not_held_back(repo, home, full):
    repo.routines("reply", "job", "Again.", "--item", "a")
    assert ran(home) == ["a", "b", "a"]


def test_an_event_waits_for_the_review_and_is_not_lost(repo, home, crank):
    repo.routine("first", command="true")
    crank.enable("job", **{key: ITEMS[key] for key in ITEMS.keys() - {"frequency"}}, after="first")
    repo.trigger("first")
    crank.turn()
    assert "is waiting for your review of 2 proposals" in repo.routines("why", "job").out
    repo.routines("accept", "job", "--item", "a")
    crank.turn(120)
    assert ran(home) == ["a", "b", "c"]
