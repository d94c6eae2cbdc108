"""`enable` and `disable` with several names, or with `--all`."""

from tests.support.world import World


def enabled(repo):
    return [routine["name"] for routine in repo.json("list") if routine["enabled"]]


def test_a_typo_changes_nothing_and_one_bad_file_stops_no_other(repo, crank):
    for name, frequency in (("a", "daily"), ("b", "daily"), ("bad", "often")):
        repo.routine(name, command="true", frequency=frequency)
    for words in (["a", "nope"], [], ["a", "--all"], ["--all", "--frequency", "2h"]):
        repo.routines("enable", *words, code=2)
    assert enabled(repo) == []
    assert repo.json("enable", "a")["name"] == "a"
    assert [r["name"] for r in repo.json("enable", "A", "bad", "b", "a", code=2)] == ["a", "b"]
    assert [run["trigger"] for run in repo.history()] == ["warmup", "warmup"]
    for words in (["a", "nope"], [], ["a", "--all"]):
        repo.routines("disable", *words, code=2)
    assert enabled(repo) == ["a", "b"]
    said = repo.routines("disable", "bad", "b").out
    assert (said, enabled(repo)) == ("bad is off.\nb is now off; 1 queued run cancelled.\n", ["a"])


def test_all_keeps_each_ones_options_and_leaves_out_what_cannot_fire(repo, crank):
    repo.routine("by-hand", command="true")
    repo.routine("nightly", command="true", frequency="daily")
    repo.routine("over", command="true", frequency="daily", until="2020-01-01")
    repo.routine("tuned", command="true")
    repo.routines("enable", "tuned", "--pin", "--frequency", "3h", "--no-warmup")
    said = repo.routines("enable", "--all", "--no-warmup")
    assert "by-hand is left out: it has no cadence or trigger." in said.err
    assert "over is left out: `until: 2020-01-01` has passed." in said.err
    assert said.out.count("routines daemon install") == 1
    tuned = World(repo).switch("tuned")
    assert (enabled(repo), tuned.frequency) == (["nightly", "tuned"], "3h") and tuned.allowed.pin
    repo.routines("disable", "--all")
    assert "No routine is on" in repo.routines("disable", "--all").out
