"""Deleting a routine, beside all that refers to it."""

import pytest

from routines_runner.errors import UsageError
from routines_runner.operations import routine_files, switches
from tests.support.repo import Repo
from tests.support.world import World


def test_a_running_run_finishes_and_its_proposal_can_be_accepted(repo, tmp_path):
    go = tmp_path / "go"
    command = f"until [ -e {go} ]; do sleep 0.05; done; echo new > made.txt"
    world = World(repo)
    world.arm(command=command, worktree=True)
    text = (world.project.routines / "job.md").read_text()
    repo.routines("token", "create", "job")
    repo.routines("trigger", "job", "--detach")
    repo.routines("trigger", "job", "--detach")  # which waits for the first
    what = routine_files.consequences_of_deleting(world.ctx, "job")
    assert (len(what.running), len(what.waiting), what.has_token) == (1, 1, True)

    assert routine_files.delete(world.ctx, "job").result.read_text() == text
    go.touch()
    assert sorted(run["status"] for run in repo.ended("job", 2)) == ["cancelled", "succeeded"]
    assert (world.switch().enabled, repo.json("token", "list"), repo.json("list")) == (
        False,
        [],
        [],
    )
    repo.routines("accept", "job")
    assert (repo.root / "made.txt").read_text() == "new\n"


def test_a_routine_that_anothers_action_starts_stays(repo):
    world = World(repo)
    world.write("job", actions={"again": {"trigger": "job"}})
    world.write("review", actions={"fix": {"trigger": "Job"}})
    with pytest.raises(UsageError, match="review starts it with the action fix"):
        routine_files.require_unneeded(world.ctx, "job")
    world.write("review")
    routine_files.require_unneeded(world.ctx, "job")


def test_a_routine_that_others_need_stays(repo):
    world = World(repo)
    world.arm()
    world.write("child", extends="job")
    world.arm("next", after="job")
    world.write("any", after="*")

    def obstacles():
        return [
            o.partition(";")[0]
            for o in routine_files.consequences_of_deleting(world.ctx, "job").obstacles
        ]

    assert obstacles() == ["child extends it", "next runs after it"]
    world.write("child")
    world.write("next")
    assert obstacles() == ["next was enabled to run after it"]
    with pytest.raises(UsageError, match="job is not deleted, as next was enabled"):
        routine_files.require_unneeded(world.ctx, "job")
    switches.disable(world.ctx, "next")
    routine_files.require_unneeded(world.ctx, "job")
    routine_files.delete(world.ctx, "job")
    assert repo.json("check") == []


def test_a_personal_routine_is_switched_off_wherever_the_name_means_it(repo, home, tmp_path):
    (file := home / ".claude/routines/job.md").parent.mkdir(parents=True)
    file.write_text("---\nfrequency: 1h\n---\nGo.")
    here, there, own = World(repo), *(World(Repo.create(tmp_path / n)) for n in ("there", "own"))
    own.arm()
    at_home = World(Repo(home))
    for world in (here, there, at_home):
        routine = world.ctx.library.require("job").valid()
        switches.arm(world.ctx, routine, routine.triggers, pin=False)
    assert (
        routine_files.consequences_of_deleting(own.ctx, "job").uncovered
        == "~/.claude/routines/job.md"
    )
    routine_files.delete(here.ctx, "job")
    assert [world.switch().enabled for world in (here, there, at_home)] == [False] * 3
    assert own.switch().enabled
    assert not file.exists()
