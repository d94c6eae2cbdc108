"""What a personal routine has left never reaches a team's routine of the same name."""

import json

import pytest

from routines_runner.operations import memory
from tests.support.repo import Repo

PRIVATE = "the owner's private words"
ONE_ITEM = "echo private-item"


@pytest.fixture
def mine(home):
    """Writes the personal file `job`."""

    def write(**keys):
        keys = {"frequency": "1h", "command": "true", **keys}
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        return Repo(home).write(".claude/routines/job.md", f"---\n{lines}---\n")

    return write


@pytest.fixture
def bob(team):
    return team.member("bob")


def take_notes(member):
    with member.ctx() as ctx:
        memory.replace_notes(ctx, "job", PRIVATE)


def join_the_team(team, bob, **keys):
    team.member("ann").push(**{"command": "true", **keys})
    bob.git("pull", "-q")
    return bob.enable()


def test_notes_of_one_that_was_enabled_are_not_pushed(team, bob, mine):
    mine()
    bob.enable()
    take_notes(bob)
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


def test_notes_of_one_that_was_never_enabled_are_not_pushed(team, bob, mine):
    mine()
    take_notes(bob)
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


def test_notes_are_not_pushed_though_the_personal_file_is_gone(team, bob, mine):
    file = mine()
    take_notes(bob)
    file.unlink()
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


def test_notes_that_an_earlier_release_stored_are_not_pushed(team, bob, mine):
    mine()
    take_notes(bob)
    with bob.ctx() as ctx:
        ctx.store.key_values.remove_project(ctx.project.id)  # it kept no record of whose they were
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


def test_guidance_is_not_pushed(team, bob, mine):
    mine()
    bob.trigger("job")
    bob.routines("reply", "job", PRIVATE, "--keep")
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


def test_items_are_not_pushed(team, bob, mine):
    mine(for_each=ONE_ITEM)
    bob.trigger("job")
    join_the_team(team, bob)
    assert "private-item" not in json.dumps(team.record())


def test_a_rejection_is_not_pushed(team, bob, mine):
    mine(command="date > made", worktree=True, deliver="push")
    bob.trigger("job")
    bob.routines("reject", "job", "--reason", PRIVATE)
    join_the_team(team, bob)
    assert PRIVATE not in json.dumps(team.record())


@pytest.mark.parametrize("shared", [True, False])
def test_the_projects_run_does_not_push_a_personal_proposal(team, bob, mine, shared):
    mine(command="touch private", worktree=True)
    bob.trigger("job")
    team.member("ann").push(command="touch public", worktree=True, deliver="push", shared=shared)
    bob.git("pull", "-q")
    assert "under the name job-personal" in bob.routines("trigger", "job").err
    assert "private" not in team.remote.git("ls-tree", "--name-only", "routines/job")


def test_the_owner_is_told_where_the_notes_are(team, bob, mine):
    mine()
    take_notes(bob)
    assert "`routines memory job-personal`" in join_the_team(team, bob)
    assert bob.json("memory", "job-personal") == {"notes": PRIVATE}


def test_the_owner_keeps_the_items(team, bob, mine):
    mine(for_each=ONE_ITEM)
    bob.trigger("job")
    join_the_team(team, bob)
    assert "private-item" in bob.routines("items", "job-personal").out


def test_the_owner_can_still_accept_the_proposal(team, bob, mine):
    mine(command="touch private", worktree=True)
    bob.trigger("job")
    join_the_team(team, bob)
    bob.routines("accept", "job-personal")
    assert (bob.root / "private").exists()


def test_a_personal_file_of_the_new_name_carries_on(team, bob, mine):
    file = mine(command='echo "$ROUTINE_NOTES"', memory=True)
    bob.enable()
    take_notes(bob)
    join_the_team(team, bob)
    file.with_name("job-personal.md").write_text("---\nextends: job\n---\n")
    assert bob.trigger("job-personal")["summary"] == PRIVATE


def test_notes_written_after_leaving_the_team_are_not_pushed(team, bob, mine):
    join_the_team(team, bob)
    bob.routines("disable", "job")
    bob.git("rm", "-q", ".claude/routines/job.md")
    mine()
    take_notes(bob)
    bob.trigger("job")
    bob.poll()
    assert PRIVATE not in json.dumps(team.record())


def test_a_personal_routine_does_not_run_under_the_teams_switch(team, bob, mine):
    team.member("ann").push(command="true")
    mine()
    bob.git("fetch", "-q")
    bob.enable()
    assert "cannot run while the project's is on" in bob.routines("trigger", "job", code=2).err


def test_a_reply_to_a_personal_run_does_not_go_to_the_teams_routine(team, bob, mine):
    mine()
    run = bob.trigger("job")
    team.member("ann").push(command="true")
    bob.git("pull", "-q")
    assert "your personal routine's" in bob.routines("reply", run["id"], "Why?", code=2).err


def test_renaming_them_back_shares_nothing(team, bob, mine):
    mine()
    bob.trigger("job")
    take_notes(bob)
    join_the_team(team, bob)
    bob.routines("rename", "job-personal", "job")
    bob.poll()
    assert PRIVATE not in json.dumps(team.record())


def test_a_file_moved_into_the_project_keeps_its_notes(bob, mine):
    file = mine()
    bob.enable()
    take_notes(bob)
    bob.commit({".claude/routines/job.md": file.read_text()})
    file.unlink()
    bob.enable()
    assert bob.json("memory", "job") == {"notes": PRIVATE}


def test_the_projects_own_notes_are_shared_beside_an_unused_personal_file(team, bob, mine):
    mine()
    bob.push(command="true", shared=False)
    bob.trigger("job")
    with bob.ctx() as ctx:
        memory.replace_notes(ctx, "job", "For everyone.")
    bob.push(command="true")
    bob.enable()
    assert "For everyone." in json.dumps(team.record())
