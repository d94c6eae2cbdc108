"""`items --redo`, and what `--dry-run` and `--force` show."""

import json

from routines_runner.system.secrets import set_secret
from tests.support.isolation import is_alive
from tests.support.world import World


def test_redo_runs_a_finished_item_that_is_listed_no_more(repo):
    line = json.dumps({"id": 7, "title": "Old"})
    repo.write("todo", f"{line}\n")
    repo.routine("job", command='echo "$ROUTINE_ITEM"', for_each="cat todo", gate="test -s todo")
    repo.trigger("job")
    repo.write("todo", "")
    again = repo.json("items", "job", "--redo", "7")
    assert (again["item"], again["summary"]) == ("7", line)
    assert repo.json("items", "job") == [{"id": "7", "state": "done", "failures": 0}]
    assert "has seen no item '8'" in repo.routines("items", "job", "--redo", "8", code=2).err

    world = World(repo)
    [record] = world.store.items.all()
    world.store.items.update(record, "claimed", 0)
    assert "has not ended" in repo.routines("items", "job", "--redo", "7", code=2).err
    world.store.items.update(record, "aside", 3)
    for run in world.runs():
        world.store.runs.remove(run)
    assert repo.json("items", "job", "--redo", "7") == [{"id": "7", "state": "open", "failures": 0}]


def test_a_dry_run_lists_the_items_and_claims_none(repo):
    keys = {"for_each": "cat todo", "worktree": True}
    repo.write("todo", "first\n")
    repo.routine("job", command="echo x > made", **keys)
    repo.trigger("job")
    set_secret("KEY", "hunter22")
    repo.routine("job", "Fix {{ item }}", secrets=["KEY"], gate="touch gate-ran", **keys)
    repo.write("todo", 'first\n{"id": "second", "key": "hunter22"}\nthird\n')
    shown = repo.json("trigger", "job", "--dry-run")
    assert {i["id"]: i["state"] for i in shown["items"]} == {
        "first": "done",
        "second": "open",
        "third": "open",
    }
    assert '{"id": "second", "key": "[redacted]"}' in shown["prompt"]
    text = repo.routines("trigger", "job", "--dry-run").out
    assert text.startswith("`for_each` lists 3 items, and 2 would get a run.\n")
    assert (len(repo.json("items", "job")), len(repo.history())) == (1, 1)
    assert not (repo.root / "gate-ran").exists()
    (repo.root / "todo").unlink()
    assert "The items could not be listed" in repo.routines("trigger", "job", "--dry-run").err


def test_a_dry_runs_prompt_has_the_pending_proposal(repo):
    repo.routine("job", command="echo x > made", worktree=True)
    repo.trigger("job")
    repo.routine("job", "Go on.", worktree=True)
    assert "made | 1 +" in repo.json("trigger", "job", "--dry-run")["prompt"]
    repo.commit({"made": "another\n"})
    assert "earlier changes conflict" in repo.json("trigger", "job", "--dry-run")["prompt"]


def test_with_force_the_prompt_says_that_the_gate_was_not_run(repo):
    repo.routine("gated", "Work.", gate="false")
    repo.routine("plain", "Work.")
    for words in (["gated", "--force"], ["gated"], ["plain", "--force"]):
        prompt = repo.json("trigger", *words, "--dry-run")["prompt"]
        assert ("The gate was not run" in prompt) == (words == ["gated", "--force"])
        assert ("(the gate's output)" in prompt) == (words == ["gated"])


def test_a_dry_run_gives_for_each_the_commits_and_ends_what_it_leaves_running(repo, home):
    lists = "sleep 600 & echo $! > ~/pid; echo $ROUTINE_LAST_COMMIT..$ROUTINE_COMMIT"
    repo.routine("job", command="true", for_each=lists)
    first = repo.git("rev-parse", "HEAD")
    repo.trigger("job")
    second = repo.commit({"a": ""})
    assert repo.json("trigger", "job", "--dry-run")["item"] == f"{first}..{second}"
    assert not is_alive(int((home / "pid").read_text()))
