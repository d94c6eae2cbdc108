"""A repository that has moved keeps its history. A copy gets none."""

import shutil
from pathlib import Path

from routines_runner.repo.worktree import Worktree
from routines_runner.scheduling.overview import Overviews
from routines_runner.views.attention import need_of
from tests.support.repo import Repo
from tests.support.world import World


def states(repo):
    return {r["name"]: (r["state"], r["reason"]) for r in repo.json("list")}


def moved(repo, name):
    return Repo(repo.root.rename(repo.root.with_name(name)))


def test_the_history_follows_and_only_a_person_switches_it_on_again(repo, crank, monkeypatch):
    repo.routine("job", command="echo x > made", worktree=True, frequency="daily")
    repo.routine("idle", command="true", frequency="daily")
    repo.routines("enable", "job", "--pin", "--frequency", "3h")
    app = Repo(repo.root / "app")
    app.routine("inner", command="true", frequency="daily")
    app.routines("enable", "inner", "--no-warmup")
    run, kept = repo.trigger("job"), Worktree(World(repo).project, "kept-1")
    kept.create(repo.git("rev-parse", "HEAD"))
    reminder = repo.json("remind", "in 2 days", "Look.")["routine"]

    new = moved(repo, "elsewhere")
    listed = new.routines("list")
    assert "This repository has moved; `routines enable --moved`" in listed.err
    off = ("off", None)
    assert states(new) == {"idle": off, "job": ("off", "moved"), reminder: off}
    there = World(new)
    assert [one.name for one in Overviews(there.ctx).all() if need_of(one)] == ["job"]
    assert {run["trigger"]: run["status"] for run in new.history("job")} == {
        "warmup": "queued",
        "manual": "succeeded",
    }
    log = Path(new.json("show", run["id"])["log"])
    assert log == new.root / Path(run["log"]).relative_to(repo.root)
    assert "+x" in new.routines("diff", "job").out
    assert Repo(kept.folder).git("status", "--porcelain") == ""
    assert {r["project"] for r in new.json("list", "--all")} == {f"{new.root}", f"{new.root}/app"}
    shutil.rmtree(new.root / "documents")
    assert f"run: {run['id']}" in new.routines("logs", "job").out

    with monkeypatch.context() as patch:
        patch.setenv("ROUTINE_RUN_ID", run["id"])
        assert "only a person" in new.routines("enable", "--moved", code=2).err
    [job] = new.json("enable", "--moved")
    assert (job["name"], job["state"], job["frequency"]) == ("job", "on", "3h")
    assert World(new).switch().allowed.pin
    assert (len(new.history("job")), new.routines("list").err.count("moved")) == (2, 0)
    assert states(Repo(new.root / "app")) == {"inner": ("off", "moved")}


def test_a_copy_takes_over_only_when_the_original_is_gone_and_a_person_says_so(repo, crank):
    world = World(repo)
    world.arm(command="true")
    world.run_once()
    copy = Repo(Path(shutil.copytree(repo.root, repo.root.with_name("copy"))))
    assert copy.json("enable", "--moved") == []
    assert (copy.history(), states(repo)) == ([], {"job": ("on", None)})

    away = moved(repo, "unmounted")
    assert copy.history() == []
    assert f"If this repository has moved here from {repo.root}" in copy.routines("list").err
    assert states(moved(away, repo.root.name)) == {"job": ("on", None)}

    shutil.rmtree(repo.root)
    copy.routines("enable", "--moved")
    assert (len(copy.history()), states(copy)) == (1, {"job": ("on", None)})


def test_a_run_that_is_under_way_ends_in_the_old_place_first(repo):
    world = World(repo)
    world.arm(command="true")
    world.advance(hours=1)
    new = moved(repo, "elsewhere")
    assert "is still running" in new.routines("enable", "--moved", code=2).err
    world.finish()
    assert [run["status"] for run in new.history()] == ["succeeded"]
    new.routines("disable", "--all")
    assert states(new) == {"job": ("off", "disabled")}


def test_a_move_is_no_consent_to_what_a_file_has_gained(repo, crank):
    world = World(repo)
    world.arm(permissions="read-only")
    world.write(permissions="full")
    new = moved(repo, "elsewhere")
    assert "if you agree, run `routines enable job`" in new.routines("enable", "--moved").err
    assert states(new) == {"job": ("off", "moved")}


def test_an_approval_outlasts_a_move_and_its_run_waits_for_the_switch(repo, crank):
    crank.enable("job", command="true", frequency="daily", approval="required")
    crank.start(ahead=86_400)
    crank.repo = new = moved(repo, "elsewhere")
    [entry] = new.json("inbox")
    new.routines("approve", entry["run"])
    crank.start(ahead=86_400)
    assert new.history()[0]["status"] == "queued"
    new.routines("enable", "--moved", "--no-warmup")
    crank.turn(ahead=86_400 + 90)
    assert new.history()[0]["status"] == "succeeded"
