from datetime import timedelta

import pytest

from routines_runner.models.runs import Request
from routines_runner.models.tool_calls import ToolCall
from routines_runner.operations import switches
from routines_runner.run import tool_calls
from routines_runner.scheduling import agent_edits
from routines_runner.scheduling.overview import Overviews
from routines_runner.triggers.later import queue_later
from tests.support.repo import Repo
from tests.support.world import World

VICTIM = ".claude/routines/victim.md"
CHANGED = "---\nfrequency: 2h\ncommand: touch x\n---\n"


@pytest.fixture
def at_work(world):
    """Arms `victim`, due in two hours, and starts a run of `job`, which it returns."""

    def start(**keys):
        world.repo.write(".claude/routines/_base.md", "---\ncommand: 'true'\n---\n")
        world.arm("victim", frequency="2h", extends="base")
        world.arm(**(keys or {"permissions": "full"}))
        world.advance(hours=1)
        return world.runs()[0]

    return start


def next_verdict(world):
    switches.disable(world.ctx, "job")
    world.advance(hours=2)
    return world.verdicts("victim")[-1]


def enable_victim(world):
    routine = world.ctx.library.automatic("victim").valid()
    switches.arm(world.ctx, routine, routine.triggers, pin=False)


@pytest.mark.parametrize("file", [VICTIM, ".claude/routines/_base.md"])
def test_a_file_that_changes_under_an_agent_is_held_until_it_is_enabled(world, at_work, file):
    run = at_work()
    world.repo.write(file, CHANGED)
    world.finish()
    overview = Overviews(world.ctx).one("victim")
    assert overview.state == "held" and f"during run {run.id} of job" in overview.problems[0]
    assert world.alerts() == ["victim is held"]
    assert next_verdict(world) == "skipped (changed)"
    assert world.alerts() == ["victim is held"]
    enable_victim(world)
    assert next_verdict(world) == "running"


def test_it_is_held_while_the_agent_is_still_at_work(world, at_work):
    at_work()
    world.repo.write(VICTIM, CHANGED)
    assert next_verdict(world) == "skipped (changed)"


def test_a_commit_to_the_default_branch_counts_when_no_file_on_disk_changes(world, repo, at_work):
    at_work()
    repo.commit({VICTIM: CHANGED})
    repo.git("switch", "-qc", "topic", "HEAD~")
    world.finish()
    assert next_verdict(world) == "skipped (changed)"


def test_a_further_edit_does_not_lift_the_hold_and_undoing_it_does(world, repo, at_work):
    at_work()
    repo.write(VICTIM, CHANGED)
    world.finish()
    repo.write(VICTIM, f"{CHANGED}More.")
    assert next_verdict(world) == "skipped (changed)"
    repo.git("restore", VICTIM)
    assert next_verdict(world) == "running"
    world.finish(name="victim")
    repo.write(VICTIM, CHANGED)  # by a person, this time
    assert next_verdict(world) == "running"


def test_files_that_were_read_just_before_the_edit_do_not_pass_for_its_undoing(world, at_work):
    at_work()
    earlier = world.ctx
    earlier.library.automatic("victim")
    world.repo.write(VICTIM, CHANGED)
    world.advance(milliseconds=1)
    world.finish()
    agent_edits.review(earlier, world.switch("victim"))
    assert world.switch("victim").allowed.agent_edit


def test_an_edit_that_a_person_enables_during_the_run_stands(world, at_work):
    at_work()
    world.repo.write(VICTIM, CHANGED)
    enable_victim(world)
    world.finish()
    assert next_verdict(world) == "running"


@pytest.mark.parametrize(
    "keys",
    [{"command": "x"}, {"permissions": "read-only"}, {"permissions": "edit"}, {"worktree": True}],
)
def test_an_edit_during_a_run_with_no_shell_in_the_checkout_is_a_persons(world, at_work, keys):
    at_work(**keys)
    world.repo.write(VICTIM, CHANGED)
    world.finish()
    assert next_verdict(world) == "running"


def test_an_agent_that_reaches_out_of_its_worktree_is_noticed(world, repo, at_work):
    run = at_work(worktree=True, permissions="full")
    tool_calls.record(run, [ToolCall("Bash", f"cp x {repo.write(VICTIM, CHANGED)}")])
    world.finish()
    assert next_verdict(world) == "skipped (changed)"


def test_an_agent_that_edits_the_target_of_a_link_is_noticed(world, repo, at_work):
    run = at_work(permissions="edit")
    tool_calls.record(run, [ToolCall("Write", '{"file_path": "docs/target.md"}')])
    (repo.root / VICTIM).unlink()
    (repo.root / VICTIM).symlink_to(repo.write("docs/target.md", CHANGED))
    world.finish()
    assert next_verdict(world) == "skipped (changed)"


def test_a_run_for_later_is_held_too(world, at_work):
    at_work()
    switches.disable(world.ctx, "victim")
    routine = world.ctx.library.require("victim").valid()
    queue_later(world.ctx, routine, Request(), world.now + timedelta(hours=1))
    world.repo.write(VICTIM, CHANGED)
    world.finish()
    assert next_verdict(world) == "skipped (changed)"


def test_of_another_project_only_the_personal_routines_count(world, at_work, tmp_path, home):
    other, mine = World(Repo.create(tmp_path / "b")), Repo(home)
    other.arm("own", frequency="2h", command="true")
    mine.write(".claude/routines/chore.md", "---\ncommand: 'true'\n---\n")
    chore = other.ctx.library.require("chore").valid()
    queue_later(other.ctx, chore, Request(), other.now + timedelta(hours=2))
    other.write("own", frequency="2h", command="echo edited before")
    plan = world.ctx.store.plans.get(at_work().id)
    assert [key for key in plan.digests if "/" in key] == [f"{other.ctx.project.id}/chore"]
    agent_edits.review(other.ctx, other.ctx.switch("own"))
    assert not other.ctx.switch("own").allowed.agent_edit
    mine.write(".claude/routines/chore.md", CHANGED)
    world.finish()
    other.advance(hours=3)
    assert other.verdicts("chore") == ["skipped (changed)"]
