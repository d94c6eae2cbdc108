import json
import os
import shutil
import signal

import pytest

from routines_runner.scheduling import queue
from tests.support.waiting import eventually


def states(repo, name="r"):
    return {item["id"]: (item["state"], item["failures"]) for item in repo.json("items", name)}


def test_each_new_item_gets_one_run_and_none_new_is_a_gate_skip(repo):
    repo.write("queue", 'a b\r\n\n{"id": 7, "title": "x"}\na b\n')
    repo.routine("r", command='echo "$ROUTINE_ITEM_ID=$ROUTINE_ITEM"', for_each="cat queue")
    repo.trigger("r")
    assert [run["summary"] for run in repo.history()] == ["a b=a b", '7={"id": 7, "title": "x"}']
    repo.write("queue", 'a b\n{"id": 7, "title": "renamed"}\n')
    run = repo.trigger("r")
    assert (run["status"], run["reason"], run["log"]) == ("skipped", "gate", None)
    assert states(repo) == {"a b": ("done", 0), "7": ("done", 0)}


def test_an_item_that_is_being_worked_on_is_not_claimed_again(repo, latch):
    repo.routine("r", command=latch.command, for_each="echo a", concurrency=2)
    repo.trigger("r", "--detach")
    latch.wait()
    assert repo.trigger("r")["reason"] == "gate"
    assert states(repo) == {"a": ("claimed", 0)}


def test_three_failures_set_the_item_aside_and_leave_the_routine_on(repo, crank):
    crank.enable("r", command="false", for_each="echo bad", frequency="1h", retries=0)
    for hour in (1, 2, 3, 4):
        crank.turn(ahead=hour * 3600)
    assert [run["status"] for run in repo.history()] == ["failed"] * 3 + ["skipped"]
    assert states(repo) == {"bad": ("aside", 3)}
    assert repo.json("show", "r")["state"] == "on"
    assert repo.routines("items", "r", "--retry").err == "Brought back 1 item.\n"
    assert repo.trigger("r")["item"] == "bad"


def test_a_missing_engine_counts_against_the_routine_and_not_its_items(repo, crank):
    crank.enable("r", "Do {{ item }}.", for_each="seq 5", frequency="1h")
    crank.turn(ahead=3600)
    assert repo.json("show", "r")["reason"] == "too-many-failures"
    assert set(states(repo).values()) == {("open", 0)}


def test_a_crash_releases_the_item(repo, latch):
    repo.routine("r", command=f"echo $PPID > supervisor; {latch.command}", for_each="echo a")
    repo.trigger("r", "--detach")
    latch.wait()
    os.kill(int((repo.root / "supervisor").read_text()), signal.SIGKILL)
    assert repo.ended("r")[0]["reason"] == "interrupted"
    assert states(repo) == {"a": ("open", 0)}
    latch.open()
    assert repo.trigger("r")["status"] == "succeeded"


def test_items_past_the_queue_limit_wait_for_the_next_time(repo, crank, latch):
    crank.enable("r", command=latch.command, for_each="seq 500", frequency="1h")
    crank.start(ahead=3600)
    latch.wait()
    assert len(states(repo)) == 1 + queue.QUEUE_LIMIT
    repo.routines("disable", "r")
    latch.open()
    eventually(lambda: set(states(repo).values()) == {("done", 0), ("open", 0)})


def test_each_item_has_its_own_proposal(repo):
    command = 'echo "fix $ROUTINE_ITEM" > "$ROUTINE_ITEM.txt"'
    repo.routine("r", command=command, for_each="echo one; echo two", worktree=True)
    repo.trigger("r")
    branches = repo.git("branch", "--list", "routines/*").split()
    assert branches == ["routines/r--one", "routines/r--two"]
    assert "--item" in repo.routines("diff", "r", code=2).err
    diff = repo.routines("diff", "r", "--item", "two").out
    assert "+fix two" in diff and "fix one" not in diff
    repo.routines("accept", "r", "--item", "one")
    repo.routines("reject", "r", "--item", "two")
    assert [file.name for file in repo.root.glob("*.txt")] == ["one.txt"]


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("""echo '{"number": 1}'""", "JSON with no `id`"),
        ("""echo '{"id": " "}'; echo b""", "JSON with no `id`"),
        ("""printf '{"a":'; yes [ | head -30000 | tr -d '\\n'""", "nested too deeply"),
        ("""echo '[{"id": 1}, {"id": 2}]'""", "one item a line"),
        ("""printf '{\\n "id": 1\\n}'""", "one item a line"),
        ("echo offline >&2; exit 1", "exited with 1: offline"),
        ("yes", "over 4 MB"),
        ("seq -s , 20000", "over 64 KB"),
    ],
)
def test_a_listing_that_cannot_be_used_fails_with_its_cause(repo, listing, message):
    repo.routine("r", command="true", for_each=listing)
    run = repo.trigger("r")
    assert run["status"] == "failed" and message in run["summary"]
    assert states(repo) == {}


def test_a_grep_that_finds_nothing_is_no_work(repo):
    repo.routine("r", command="true", for_each="grep TODO README.md")
    assert repo.trigger("r")["reason"] == "gate"


def test_an_item_is_redone_whole_after_its_log_has_gone(repo, home):
    (home / "routines").mkdir()
    (home / "routines/config.toml").write_text("[retention]\nlogs = 1\n")
    repo.write("queue", json.dumps({"id": "long", "text": "x" * 520}) + "\nshort\n")
    repo.routine("r", command="echo ${#ROUTINE_ITEM}", for_each="cat queue")
    repo.trigger("r")
    assert repo.history()[0]["log"] is None
    repo.routines("items", "r", "--redo", "long")
    assert [run["summary"] for run in repo.history()] == ["546", "5", "546"]


def test_an_item_of_which_only_the_start_is_left_waits_for_the_next_listing(repo, home):
    repo.write("queue", json.dumps({"id": "long", "text": "x" * 520}))
    repo.routine("r", command="echo ${#ROUTINE_ITEM}", for_each="cat queue")
    run = repo.trigger("r")
    shutil.rmtree(home / "routines/texts")
    assert "no longer has all" in repo.routines("reply", run["id"], "Again.", code=2).err
    assert "open again" in repo.routines("items", "r", "--redo", "long").err
    assert repo.trigger("r")["summary"] == "546"
