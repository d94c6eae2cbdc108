import pytest

from routines_runner.repo.default_branch import ask_the_remote, default_branch
from routines_runner.repo.project import find_project
from tests.support.awkward import add_remote
from tests.support.repo import Repo
from tests.support.world import World


@pytest.fixture(autouse=True)
def _no_daemon(crank):
    pass


def on_a_foreign_branch(repo):
    repo.git("switch", "-qc", "foreign")
    repo.routine("r", frequency="daily", command="echo foreign")


def followed(repo):
    return World(repo).ctx.library.automatic("r").valid().command


@pytest.fixture
def trunk(repo):
    repo.git("branch", "-m", "trunk")
    repo.routine("r", frequency="daily", command="echo mine")
    return repo


def test_when_it_cannot_be_known_enable_asks_for_it(trunk):
    on_a_foreign_branch(trunk)
    assert "`git config routines.defaultBranch NAME`" in trunk.routines("enable", "r", code=2).err
    trunk.git("config", "routines.defaultBranch", "trunk")
    assert "the default branch, trunk." in trunk.routines("enable", "r", "--no-warmup").out
    assert followed(trunk) == "echo mine"


def test_the_only_branch_of_a_single_branch_clone_is_not_taken_for_it(trunk, tmp_path):
    on_a_foreign_branch(trunk)
    trunk.git("switch", "-q", "trunk")
    trunk.git("clone", "-q", "--single-branch", "-b", "foreign", ".", tmp_path / "clone")
    trunk.root.rename(tmp_path / "offline")
    assert "routines.defaultBranch" in Repo(tmp_path / "clone").routines("enable", "r", code=2).err


def test_a_remote_of_any_name_says_which_it_is(trunk, tmp_path):
    trunk.git("clone", "-qo", "upstream", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    clone.git("branch", "main")
    on_a_foreign_branch(clone)
    assert followed(clone) == "echo mine"


def test_a_remote_that_has_not_said_is_asked_and_a_stale_main_is_not_taken(repo):
    repo.routine("r", command="cat newer", worktree=True)
    repo.git("switch", "-qc", "develop")
    repo.commit({"newer": "Newer"})
    add_remote(repo)
    repo.git("switch", "-q", "main")
    repo.git("branch", "-qD", "develop")
    assert repo.trigger("r")["summary"] == "Newer"


def test_what_enable_recorded_outlasts_new_branches_and_follows_a_rename(trunk):
    trunk.routines("enable", "r", "--no-warmup")
    on_a_foreign_branch(trunk)
    trunk.git("branch", "main")
    assert followed(trunk) == "echo mine"
    trunk.git("branch", "-m", "trunk", "stable")
    assert followed(trunk) == "echo mine"


def test_when_it_is_gone_the_routine_is_held_with_one_alert_and_no_strike(world, trunk):
    world.arm(command="true")
    world.advance(minutes=1), world.ctx.library.automatic("job")
    on_a_foreign_branch(trunk)
    trunk.git("branch", "-qD", "trunk")
    for _ in range(4):
        world.advance(hours=1)
    assert (world.verdicts(), len(world.alerts())) == (["skipped (changed)"] * 4, 1)
    shown = trunk.json("show", "job")
    assert shown["state"] == "held"
    assert "the default branch, trunk, is gone" in shown["problems"][0]


def test_a_rename_on_the_remote_is_followed_with_the_pending_proposal(repo):
    repo.routine("r", command="echo x >> out", worktree=True, deliver="push")
    remote = add_remote(repo)
    repo.trigger("r")
    remote.git("branch", "-m", "main", "trunk")
    repo.trigger("r")
    assert default_branch(find_project(repo.root)).upstream == "origin/trunk"
    assert remote.git("diff", "--numstat", "trunk", "routines/r") == "2\t0\tout"


def test_a_pending_proposal_follows_its_renamed_base(repo):
    repo.routine("r", command="echo x > out", worktree=True)
    repo.trigger("r")
    repo.git("branch", "-m", "trunk")
    repo.routines("accept", "r")
    assert repo.git("show", "trunk:out") == "x"


def test_a_head_that_a_person_has_set_is_left_alone(repo):
    add_remote(repo)
    repo.git("push", "-q", "origin", "main:develop")
    repo.git("remote", "set-head", "origin", "develop")
    ask_the_remote(find_project(repo.root))
    assert default_branch(find_project(repo.root)).name == "origin/develop"
