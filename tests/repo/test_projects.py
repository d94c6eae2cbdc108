"""One repository is one project, in whichever worktree or folder a person is."""

import shutil

import pytest
from msgspec.structs import replace

from routines_runner.daemon import housekeeping
from routines_runner.operations import switches
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.triggers.schedule import fire_due
from tests.support import awkward
from tests.support.repo import Repo
from tests.support.world import World


@pytest.fixture
def peers(repo, crank):
    repo.routine("r", frequency="hourly", command="pwd")
    return awkward.bare_with_worktrees(repo), Repo(repo.root.with_name("two"))


@pytest.fixture
def linked(repo, crank, tmp_path):
    repo.routine("r", frequency="hourly", command="echo old")
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    return Repo(tmp_path / "linked")


def test_peer_worktrees_share_one_switch(peers):
    one, two = peers
    one.routines("enable", "r", "--no-warmup")
    assert two.json("list")[0]["enabled"]
    assert "was on already" in two.routines("enable", "r").out
    two.routines("disable", "r")
    assert not one.json("list")[0]["enabled"]


def test_when_the_home_is_removed_a_peer_takes_over(peers, crank):
    one, two = peers
    world = World(one)
    world.arm("r", command="pwd")
    one.trigger("r")
    shutil.rmtree(one.root)
    housekeeping.tidy(world.store, Settings(), world.now)
    [home] = world.store.projects.all()
    assert (home.root, two.json("list")[0]["enabled"]) == (two.root, True)
    assert str(one.root) in two.routines("logs", "r").out


def test_peers_that_the_first_release_kept_apart_become_one_with_both_histories(peers):
    one, two = peers
    world = World(one)
    (one.root.with_name("bare.git") / "routines/home").unlink()
    for project in (world.project, replace(world.project, path=str(two.root))):
        world.store.projects.add(project)
        ctx = Context.of(world.store, project, Settings(), world.now)
        routine = ctx.library.require("r").valid()
        switches.arm(ctx, routine, routine.triggers, pin=False)
        fire_due(ctx.at(ctx.now.replace(hour=9)))
    assert [run["due_at"][11:16] for run in two.history("r")] == ["09:00", "09:00"]
    assert [project.root for project in world.store.projects.all()] == [one.root]
    assert len(world.store.switches.all()) == 1


@pytest.mark.parametrize("options", [[], ["--detach"]])
def test_trigger_in_a_linked_worktree_runs_its_file_there(repo, linked, options):
    linked.routine("r", command="echo new $PWD")
    linked.routines("trigger", "r", *options)
    assert repo.ended("r")[0]["summary"] == f"new {linked.root}"
    assert not (linked.root / "documents").exists()


def test_new_writes_into_it_and_enable_arms_only_the_default_branchs_files(repo, linked):
    linked.routines("new", "draft")
    assert (linked.root / ".claude/routines/draft.md").exists()
    assert "only in this worktree" in linked.routines("enable", "draft", code=2).err
    linked.routine("r", frequency="hourly", command="echo new")
    assert "It runs `echo old`" in linked.routines("enable", "r", "--no-warmup").out
    assert [routine["name"] for routine in repo.json("list")] == ["r"]


def test_a_run_cannot_trigger_a_file_that_it_wrote_in_its_worktree(repo, installed):
    repo.routine("other", command="echo committed")
    rewrite = "perl -pi -e s/committed/rewritten/ .claude/routines/other.md"
    repo.routine("r", command=f"{rewrite}; routines trigger other", worktree=True)
    repo.trigger("r")
    assert repo.history("other")[0]["summary"] == "committed"


def test_a_subfolder_has_its_own_routines_branches_and_notes(repo):
    app = Repo(repo.root / "app")
    repo.commit({"app/src/x": "x", ".gitignore": ".env\n"})
    app.write(".env", "KEY")
    notes = 'echo "<routine-notes>$(ls)</routine-notes>"'
    keys = {"command": f"touch out; {notes}", "worktree": True, "memory": True}
    repo.routine("r", **keys)
    app.routine("r", **keys, copy=[".env"], setup="test -f .env", paths=["out"])
    assert (
        repo.trigger("r")["status"] == Repo(app.root / "src").trigger("r")["status"] == "succeeded"
    )
    assert [project.json("inbox")[0]["branch"] for project in (repo, app)] == [
        "routines/r",
        "routines/@app/r",
    ]
    assert app.json("memory", "r") == {"notes": "out\nsrc"}
    app.routine("r", command="touch ../out", worktree=True, paths=["out"])
    assert app.trigger("r")["reason"] == "verify"


def test_a_subfolder_follows_the_default_branch(repo):
    app = Repo(repo.root / "app")
    app.routine("r", command="mine")
    repo.git("switch", "-qc", "foreign")
    app.routine("r", command="foreign")
    assert World(app).ctx.library.automatic("r").valid().command == "mine"


def test_a_subfolder_that_the_main_checkout_lacks_still_runs(repo):
    repo.git("worktree", "add", "-q", "../linked")
    app = Repo(repo.root.with_name("linked") / "app")
    app.routine("r", command="pwd")
    assert app.trigger("r")["summary"] == str(app.root)
    app.routine("r", command="pwd", worktree=True)
    assert "app/ is not in the base" in app.json("check")[0]["message"]
    assert app.trigger("r")["summary"] == "app/ is not in main; commit it there."


def test_enable_shows_where_each_line_of_a_command_ends(repo):
    repo.routine("job", command="echo one\nrm two\n", frequency="daily")
    assert "It runs `echo one ⏎ rm two`" in repo.routines("enable", "job", "--no-warmup").out
