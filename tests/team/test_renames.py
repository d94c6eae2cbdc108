"""A renamed routine's team goes on where it was."""

import pytest

from routines_runner.models.replies import Speaker
from routines_runner.operations.memory import add_guidance

ITEMS = {"command": 'echo "$ROUTINE_ITEM" >> ~/done', "for_each": "echo a"}
PROPOSES = {"command": "echo fix > file", "worktree": True, "deliver": "push"}


def move(member, old="job", new="task"):
    member.git("pull", "-q", "--rebase")
    member.git("mv", f".claude/routines/{old}.md", f".claude/routines/{new}.md")
    member.git("commit", "-qm", "Rename"), member.git("push", "-q")


def take_up(member, *, renames, old="job", new="task"):
    member.git("pull", "-q", "--rebase")
    if renames:
        member.routines("rename", old, new)
    member.enable(name=new)


def done(home):
    return (home / "done").read_text().split()


@pytest.mark.parametrize("renames", [True, False])
def test_a_member_whose_daemon_was_off_repeats_no_item_and_has_the_guidance(team, home, renames):
    ann, bob = team.of_two(**ITEMS)
    team.advance(hours=1), ann.turn()
    with ann.ctx() as ctx:
        add_guidance(ctx, "job", Speaker.OWNER, "Use tabs.")
    move(bob), take_up(bob, renames=renames)
    team.advance(hours=1), bob.turn()
    assert done(home) == ["a"]
    assert "Use tabs." in bob.json("memory", "task")["team_guidance"]


def test_a_newcomer_repeats_no_item_after_two_renames(team, home):
    ann = team.of_one(**ITEMS)
    team.advance(hours=1), ann.turn()
    move(ann, "job", "chore"), move(ann, "chore", "task")
    bob = team.member("bob")
    bob.enable(name="task")
    team.advance(hours=1)
    assert (bob.turn(), done(home)) == ("skipped (gate)", ["a"])


def test_rename_carries_the_record_over_though_git_sees_no_rename_and_it_is_offline(team, home):
    ann, bob = team.of_two(**ITEMS)
    team.advance(hours=1), ann.turn()
    ann.git("rm", "-q", ".claude/routines/job.md"), ann.git("commit", "-qm", "Remove")
    ann.push(name="task", **ITEMS), bob.git("pull", "-q")
    with team.offline():
        bob.routines("rename", "job", "task")
    bob.enable(name="task")
    team.advance(hours=1), bob.turn()
    assert done(home) == ["a"]


def test_a_name_that_comes_back_knows_what_was_done_under_the_other(team, home):
    ann, bob = team.of_two(**ITEMS)
    move(ann), take_up(ann, renames=True)
    team.advance(hours=1), ann.turn()
    move(ann, "task", "job")
    team.advance(hours=1), bob.poll(), bob.turn()
    assert done(home) == ["a"]


def test_a_run_under_the_old_name_is_waited_for_and_counts(team, home, latch):
    ann, bob = team.of_two(**{**ITEMS, "command": f"{ITEMS['command']}; {latch.command}"})
    team.advance(hours=1)
    ann.start(), latch.wait()
    move(bob), take_up(bob, renames=True)
    latch.open(), ann.turn()
    team.advance(hours=1)
    assert (bob.turn(), done(home)) == ("skipped (gate)", ["a"])


def test_a_due_time_is_not_repeated_though_the_new_name_has_another_jitter(team, home):
    ann, bob = team.of_two(command="echo ran >> ~/done", jitter="30m")
    with ann.ctx() as ctx:
        team.now = ctx.switch("job").next_due
    assert ann.turn() == "succeeded"
    move(bob, new="chore"), take_up(bob, renames=False, new="chore")
    with bob.ctx() as ctx:
        later = ctx.switch("chore").next_due
    assert later.hour == team.now.hour
    team.now = later
    bob.turn()
    assert done(home) == ["ran"]


@pytest.mark.parametrize("renames", [True, False])
def test_a_rejection_holds_under_the_new_name(team, renames):
    ann, bob = team.of_two(**PROPOSES)
    team.advance(hours=1), ann.turn(), bob.turn()
    ann.routines("reject", "job", "--reason", "No.")
    if not renames:
        bob.poll()
    move(ann), take_up(bob, renames=renames)
    team.advance(hours=1), bob.turn()
    assert bob.runs()[-1].succeeded
    assert "routines/" not in team.remote.git("branch")


def test_after_rename_it_runs_at_the_teams_new_times_with_no_enable(team, home):
    ann, bob = team.of_two(command="echo ran >> ~/done", jitter="30m")
    move(ann), bob.git("pull", "-q")
    said = ann.routines("rename", "job", "task")
    assert "enable" not in said.out + said.err
    bob.enable(name="task")
    with ann.ctx() as hers, bob.ctx() as his:
        assert hers.switch("task").next_due == his.switch("task").next_due
        team.now = hers.switch("task").next_due
    assert (ann.turn(), bob.turn(), done(home)) == ("succeeded", "skipped (elsewhere)", ["ran"])


def test_rename_approves_no_other_change_that_was_pushed_with_it(team):
    ann = team.of_one(command="true")
    move(ann), ann.push(name="task", command="true", frequency="2h")
    said = ann.routines("rename", "job", "task")
    assert "when it runs changes" in said.out + said.err
