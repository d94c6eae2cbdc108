"""In the terminal, switching on approves only what a person has named or been shown."""

import pytest

from tests.support.repo import Repo
from tests.support.world import World

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def world(repo, claude):
    """Its routine `job` was enabled to read only."""
    world = World(repo)
    world.arm(permissions="read-only")
    return world


def allowed(world):
    return world.switch().allowed.values.get("permissions", "edit")


def test_all_leaves_out_and_names_a_routine_whose_powers_have_grown(world, repo):
    world.write(permissions="full")
    world.write("other")
    said = repo.routines("enable", "--all", "--no-warmup")
    assert said.err.startswith(
        "job is left out: the file has changes that you have not approved "
        "(permissions: read-only → full); if you agree, run `routines enable job`.\n"
    )
    assert (allowed(world), world.switch("other").enabled) == ("read-only", True)


def test_all_leaves_off_a_routine_whose_powers_grew_while_it_was_off(world, repo):
    repo.routines("disable", "job")
    world.write(permissions="full")
    assert repo.json("enable", "--all") == []
    assert not world.switch().enabled


def test_all_does_not_let_in_a_forks_code(world, repo):
    keys = {"permissions": "read-only", "worktree": True}
    world.arm(github="pull_request", **keys)
    world.write(github={"events": "pull_request", "forks": True}, **keys)
    assert "(github changes)" in repo.routines("enable", "--all").err


def test_all_applies_an_edit_that_gives_no_power(world, repo):
    world.write(permissions="read-only", budget=1, frequency="2h")
    assert [routine["frequency"] for routine in repo.json("enable", "--all")] == ["2h"]


def test_moved_leaves_out_a_routine_whose_powers_have_grown(world, repo):
    world.write(permissions="full")
    moved = Repo(repo.root.rename(repo.root.with_name("moved")))
    assert "job is left out" in moved.routines("enable", "--moved").err
    assert not World(moved).switch().enabled


def test_naming_a_routine_approves_its_changes(world, repo):
    world.write(permissions="full")
    assert "permissions: read-only → full" in repo.routines("enable", "job").out
    assert allowed(world) == "full"


@pytest.mark.parametrize("look", ["list", "show job", "why job", "enable --all"])
def test_naming_a_routine_approves_no_more_than_was_shown(world, repo, look):
    world.write(permissions="edit")
    repo.routines(*look.split())
    world.write(permissions="full")
    refusal = repo.routines("enable", "job", code=1).err
    assert "changed since it was shown (permissions: read-only → full)" in refusal
    assert allowed(world) == "read-only"


def test_a_refusal_counts_as_showing(world, repo):
    world.write(permissions="edit")
    repo.routines("why", "job")
    world.write(permissions="full")
    repo.routines("enable", "job", code=1)
    repo.routines("enable", "job")
    assert allowed(world) == "full"


def test_a_new_prompt_since_it_was_shown_is_no_obstacle(world, repo):
    world.write(permissions="edit")
    repo.routines("why", "job")
    repo.routine("job", "Do it better.", frequency="1h", permissions="edit")
    repo.routines("enable", "job")
    assert allowed(world) == "edit"


def test_a_pinned_routines_prompt_must_be_the_one_that_was_shown(world, repo):
    world.arm(pin=True)
    repo.routine("job", "Do it better.", frequency="1h")
    repo.routines("show", "job")
    repo.routine("job", "Do something else.", frequency="1h")
    assert "changed since it was shown" in repo.routines("enable", "job", "--pin", code=1).err


def test_an_agents_look_is_not_the_owners(world, repo, monkeypatch):
    world.write(permissions="edit")
    repo.routines("why", "job")
    world.write(permissions="full")
    with monkeypatch.context() as patch:
        patch.setenv("ROUTINE_RUN_ID", "0123456789")
        repo.routines("why", "job")
    repo.routines("enable", "job", code=1)


@pytest.mark.parametrize("words", [("enable", "job"), ("show", "job"), ("loop", "1h", "Look.")])
def test_an_agent_that_may_write_is_said_to_edit_the_branch_that_is_checked_out(world, repo, words):
    world.write()
    assert "It edits whichever branch is checked out" in repo.routines(*words).out


@pytest.mark.parametrize("keys", [{"worktree": True}, {"permissions": "read-only"}])
def test_one_that_cannot_edit_the_checkout_is_not_said_to(world, repo, keys):
    world.write("other", **keys)
    assert "whichever branch" not in repo.routines("enable", "other").out
